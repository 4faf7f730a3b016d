#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "commands/cli/config_options.h"
#include "commands/cli/examination.h"
#include "commands/cli/setup_options.h"
#include "commands/setup/host_config.h"
#include "commands/setup/shared_host.h"
#include "commands/setup/virtual_address.h"
#include "files/text_file.h"
#include "proxy/base/clock.h"
#include "proxy/config/clusters.h"
#include "proxy/discovery/own_address.h"

namespace kubefront::cli {
namespace {

// Two runs of a signer's timer.
constexpr Duration kTimeForASigner = 75s;

setup::JoinFile read_join_file(const Arguments& arguments) {
  const std::string name = arguments.value("FILE", "-");
  if (name == "-" && isatty(STDIN_FILENO) == 1)
    throw UsageError("name the file that `kubefront init --out` has written, or pipe it in");
  return setup::JoinFile::parse(files::read_bytes(name == "-" ? "/dev/stdin" : name),
                                name == "-" ? "the input" : name);
}

std::string parse_interface(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (!std::ranges::all_of(text, is_plain))
    throw Error("that is not the name of an interface, such as eth0");
  return text;
}

class Join {
 public:
  explicit Join(const Arguments& arguments)
      : arguments_(arguments), target_(target_of(arguments)), file_(read_join_file(arguments)) {}

  int run() {
    const setup::HostPlan plan = make_plan();
    setup::refuse_harm_to_neighbours(target_, file_, plan.listen);
    setup::refuse_unusable(target_, file_, arguments_.has("--force"));
    config_ = setup::write_config(target_, file_, plan.listen, changes_);
    const bool has_new_config = !changes_.made.empty();
    if (arguments_.has("--listen") && std::ranges::count(config_.listen, plan.listen) == 0) {
      changes_.leave_edit(config_.file,
                          fmt::format("set `listen: {}` in it", plan.listen.to_string()));
    }
    setup::add_cluster_user(target_, changes_);
    setup::write_certificates(target_, file_, config_, arguments_.has("--force"), changes_);
    const bool has_new_address =
        has_virtual_ip() &&
        setup::write_keepalived_files(target_, file_, config_, plan.interface, changes_);
    if (target_.runs_services) {
      // A running process would keep a set that works beside one of another cluster.
      setup::bring_up(config::unit_of(target_.cluster),
                      arguments_.has("--force") ? "restart"
                      : has_new_config          ? "reload"
                                                : "",
                      changes_);
      if (!target_.cluster.empty()) setup::bring_up(config::kRouterUnit, "", changes_);
      if (has_virtual_ip()) start_keepalived(has_new_address);
      examine_result();
    } else {
      std::vector<std::string> units{config::unit_of(target_.cluster)};
      if (!target_.cluster.empty()) units.emplace_back(config::kRouterUnit);
      if (has_virtual_ip()) units.emplace_back(setup::kKeepalivedUnit);
      changes_.left.push_back(fmt::format("Run `systemctl enable --now {}`, and then `{}`.",
                                          fmt::join(units, " "), doctor_line()));
    }
    print();
    return is_broken_ ? kExitFailure : kExitSuccess;
  }

 private:
  bool has_virtual_ip() const { return !file_.site.virtual_ip.empty(); }

  std::string doctor_line() const {
    return target_.cluster.empty() ? "kubefront doctor"
                                   : "kubefront doctor --cluster " + target_.cluster;
  }

  files::HostPort choose_listener() const {
    if (const auto given = arguments_.parse("--listen", parse_listener)) return *given;
    if (const auto present = setup::present_listener(target_)) return *present;
    return setup::neighbours_listener(target_, file_).value_or(setup::usual_listener(file_.site));
  }

  setup::HostPlan make_plan() const {
    setup::HostPlan plan{choose_listener(),
                         arguments_.parse("--interface", parse_interface).value_or("")};
    if (has_virtual_ip() && plan.interface.empty())
      plan.interface = setup::interface_for(target_, file_.site.virtual_ip);
    if (!target_.runs_services) return plan;
    if (has_virtual_ip())
      setup::require_keepalived(plan.listen.port !=
                                files::parse_host_port(file_.site.endpoint).port);
    for (const std::string& backend : file_.backends) {
      const files::HostPort address = files::parse_host_port(backend);
      if (!address.is_ip() || !discovery::is_own_address({plan.listen}, address)) continue;
      throw Error(
          fmt::format("this host's apiserver has port {}. Give `init` a --virtual-ip or an "
                      "endpoint with another port, or add --listen 0.0.0.0:8443 "
                      "if a balancer leads there",
                      address.port));
    }
    return plan;
  }

  void start_keepalived(bool has_changed) {
    const files::HostPort address{file_.site.virtual_ip,
                                  files::parse_host_port(file_.site.endpoint).port};
    if (setup::is_active(setup::kKeepalivedUnit) || !setup::is_held_by_another(address))
      return setup::bring_up(setup::kKeepalivedUnit, has_changed ? "restart" : "", changes_);
    changes_.left.push_back(
        fmt::format("Something else, such as kube-vip, serves {}. Stop that on every node, and "
                    "then run `systemctl enable --now {}` on each.",
                    address.to_string(), setup::kKeepalivedUnit));
  }

  // False if there is no apiserver to wait for.
  bool await_own_certificates() {
    const AdminClient admin(config_);
    const TimePoint start = Clock::now();
    for (bool has_said = false;; std::this_thread::sleep_for(250ms)) {
      const ProxyStatus status = admin.status();
      const auto is_absent = [](const ProxyStatus::Backend& each) { return each.state != "ready"; };
      if (std::ranges::all_of(status.backends, is_absent) && Clock::now() - start > 3s)
        return false;
      if (!status.instance_name.empty() || !config_.renew_certificates || status.is_renewal_overdue)
        return true;
      if (Clock::now() - start > kTimeForASigner) {
        changes_.left.push_back(
            fmt::format("This host still has the join file's certificates, which last a day: {}.",
                        status.renewal_problem));
        return true;
      }
      if (!std::exchange(has_said, true))
        fmt::print(stderr, "Waiting for a signer to certify this host's own keys...\n");
    }
  }

  void examine_result() {
    if (!await_own_certificates()) {
      changes_.left.push_back(
          fmt::format("No apiserver is ready at {}. If there is no cluster yet, run `kubeadm init` "
                      "within a day; then run `{}` here.",
                      fmt::join(file_.backends, ", "), doctor_line()));
      return;
    }
    findings_ = examine(config_, std::nullopt, false);
    for (const doctor::Finding& each : findings_) {
      if (each.verdict != doctor::Verdict::kError && each.verdict != doctor::Verdict::kWarning)
        continue;
      changes_.left.push_back(
          fmt::format("{}: {}. Fix: {}.", each.subject, each.message, each.fix));
      // The name or the address may be meant to come here only later.
      is_broken_ =
          is_broken_ || (each.verdict == doctor::Verdict::kError && each.check != "endpoint");
    }
  }

  void print() const {
    nlohmann::ordered_json more{{"config", config_.file.native()}, {"doctor", nullptr}};
    if (!target_.cluster.empty()) {
      more["cluster"] = target_.cluster;
      if (arguments_.value("--output") != "json") fmt::print("Cluster: {}\n", target_.cluster);
    }
    if (!findings_.empty())
      more["doctor"] = nlohmann::ordered_json::parse(doctor::to_json(findings_));
    print_changes(arguments_, changes_, std::move(more), stdout);
    if (arguments_.value("--output") != "json" && changes_.left.empty())
      fmt::print("\nThis instance serves {}, and `doctor` finds nothing wrong.\n",
                 file_.site.endpoint);
  }

  const Arguments& arguments_;
  const setup::Target target_;
  const setup::JoinFile file_;
  config::Config config_;
  setup::Changes changes_;
  doctor::Findings findings_;
  bool is_broken_ = false;
};

}  // namespace

Command join_command() {
  return {
      .name = "join",
      .summary = "Set this host up as an instance, and start it",
      .description =
          "Writes the certificates and the configuration, starts the service, runs\n"
          "`doctor`, and says what is left to do. It can be repeated, and keeps your edits.\n"
          "Exits with 1 if the instance cannot work although an apiserver is ready.",
      .examples = {"kubefront join join.yaml", "ssh lb1 sudo kubefront join - <join.yaml",
                   "kubefront join --cluster prod join.yaml"},
      .options = {{"FILE", "FILE", "What `kubefront init --out` has written; - for stdin"},
                  {"--cluster", "NAME",
                   "Add it as one of several clusters that share this host's address"},
                  {"--listen", "IP:PORT", "Where clients connect (default: the endpoint's port)"},
                  {"--interface", "NAME",
                   "That of the virtual address (default: the one on its network)"},
                  {"--force", "",
                   "Replace certificates that are still valid, even another cluster's"},
                  no_service_option(),
                  root_option(),
                  output_option()},
      .run = [](const Arguments& arguments) { return Join(arguments).run(); }};
}

}  // namespace kubefront::cli
