#include "proxy/pods/publisher.h"

#include <fmt/format.h>

#include <random>

#include "proxy/base/log.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/pods/reconciler.h"
#include "proxy/pods/requirements.h"

namespace kubefront::pods {
namespace {

// kube-proxy rewrites its rules at most once a second.
constexpr Duration kPropagation = 2s;
constexpr int kAttemptsOnConflict = 5;

std::string with_fix(const client::Refusal& refusal) {
  return fmt::format("{}; {}", refusal.what(),
                     refusal.status == 401 ? "renew the credentials in pods.kubeconfig"
                                           : "apply examples/pods/rbac.yaml");
}

}  // namespace

Publisher::Publisher(std::string instance, Goal goal, Addresses apiservers)
    : reconciler_(std::make_unique<Reconciler>(std::move(instance))),
      goal_(std::move(goal)),
      apiservers_(std::move(apiservers)),
      publication_{.advertise = goal_.advertise.to_string()},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Publisher::~Publisher() = default;

void Publisher::update(Goal goal, Addresses apiservers) {
  const std::lock_guard lock(mutex_);
  goal_ = std::move(goal);
  apiservers_ = std::move(apiservers);
  wake_.notify_one();
}

void Publisher::withdraw(Addresses apiservers) {
  const std::lock_guard lock(mutex_);
  apiservers_ = std::move(apiservers);
  goal_.is_ready = false;
  wake_.notify_one();
}

bool Publisher::has_withdrawn(TimePoint now) const {
  const std::lock_guard lock(mutex_);
  return !goal_.is_ready && reached_ == goal_ && now - left_at_ >= kPropagation;
}

Publication Publisher::publication() const {
  const std::lock_guard lock(mutex_);
  return publication_;
}

int64_t Publisher::credentials_expiry() const {
  const std::lock_guard lock(mutex_);
  return credentials_expiry_;
}

void Publisher::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Goal goal = goal_;
    const Addresses apiservers = apiservers_;
    const TimePoint next = Clock::now() + Liveness::kInterval;
    reached_.reset();
    lock.unlock();
    const bool succeeded = publish(goal, apiservers, stop);
    lock.lock();
    if (succeeded) reached_ = goal;
    const auto has_changed = [&] { return goal_ != goal; };
    if (succeeded && !goal.is_ready) {
      wake_.wait(lock, stop, has_changed);
    } else {
      wake_.wait_until(lock, stop, next, has_changed);
    }
  }
}

bool Publisher::publish(const Goal& goal, const Addresses& apiservers,
                        const std::stop_token& stop) {
  std::string problem = "no apiserver answers";
  Duration slowest{};
  try {
    client::Objects api{
        .server = client::load_for_apiservers(goal.kubeconfig, goal.pki, goal.server_name),
        .timeout = timeout_.value(),
        .stop = stop};
    {
      const std::lock_guard lock(mutex_);
      credentials_expiry_ = expiry_of(api.server.credentials);
    }
    for (const files::HostPort& address : apiservers) {
      api.server.address = address;
      const TimePoint began = Clock::now();
      try {
        publish_through(api, goal);
        timeout_.note_round(Clock::now() - began);
        return true;
      } catch (const client::Refusal& refusal) {
        if (address == apiservers.front()) problem = with_fix(refusal);
      } catch (const Error& error) {
        if (stop.stop_requested()) return false;
        if (address == apiservers.front()) problem = error.what();
      }
      slowest = std::max(slowest, Clock::now() - began);
    }
  } catch (const std::exception& error) {
    problem = error.what();
  }
  timeout_.note_round(slowest);
  reconciler_->note_failure();
  Publication last = publication();
  last.problem = std::move(problem);
  report(std::move(last));
  return false;
}

void Publisher::publish_through(const client::Objects& api, const Goal& goal) {
  const std::string unfit = goal.is_ready ? unfitness(api, goal) : "";
  for (int attempt = 1;; ++attempt) {
    try {
      const Reconciler::Outcome outcome =
          reconciler_->run(api, goal.advertise, goal.is_ready && unfit.empty());
      if (outcome.has_left) {
        const std::lock_guard lock(mutex_);
        left_at_ = Clock::now();
      }
      return report({.advertise = goal.advertise.to_string(),
                     .listed = discovery::contains(outcome.listed, goal.advertise),
                     .addresses = outcome.listed.size(),
                     .problem = unfit.empty() ? outcome.problem : unfit});
    } catch (const client::Conflict&) {
      if (attempt == kAttemptsOnConflict) throw;
    }
  }
}

// Why pods would fail on this instance; empty if they would not.
std::string Publisher::unfitness(const client::Objects& api, const Goal& goal) {
  if (service_ip_.empty()) service_ip_ = read_service_ip(api);
  std::string problem = family_problem(goal.advertise, service_ip_);
  if (problem.empty() && goal.certificate) {
    const std::vector<std::string> missing = missing_names(goal.certificate.get(), service_ip_);
    if (!missing.empty()) problem = explain_missing(missing);
  }
  return problem;
}

void Publisher::report(Publication next) {
  const std::lock_guard lock(mutex_);
  if (!next.problem.empty() && next.problem != publication_.problem) {
    log::error("cannot publish this instance for pods", {{"cause", next.problem}});
  }
  const bool has_recovered = next.problem.empty() && !publication_.problem.empty();
  if (next.listed != publication_.listed || (next.listed && has_recovered)) {
    log::info(next.listed ? "listed in the kubernetes Service" : "left the kubernetes Service",
              {{"address", next.advertise}});
  }
  publication_ = std::move(next);
}

std::string new_instance_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace kubefront::pods
