#include "proxy/server/handover.h"

#include <sstream>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/process/host.h"

namespace kubefront::server {

std::string HandoverNote::to_text() const {
  std::string text = was_ready ? "ready" : "";
  for (const std::string& address : drained) text += " drained=" + address;
  return text;
}

HandoverNote HandoverNote::from_text(const std::string& text) {
  constexpr std::string_view kDrained = "drained=";
  HandoverNote note;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (word == "ready") note.was_ready = true;
    if (word.starts_with(kDrained)) note.drained.push_back(word.substr(kDrained.size()));
  }
  return note;
}

Handover::Handover(net::Loop& loop, Callback on_succeeded)
    : loop_(loop),
      on_succeeded_(on_succeeded),
      deadline_(loop, Callback::to<&Handover::on_timeout>(this)) {}

void Handover::begin(const std::vector<int>& listening_sockets, const HandoverNote& note) {
  try {
    successor_.emplace(listening_sockets, note.to_text());
  } catch (const Error& error) {
    return fail(error.what());
  }
  log::info("upgrade started", {{"new_pid", std::to_string(successor_->pid())}});
  verdict_.emplace(loop_, successor_->verdict_descriptor(), net::Readiness::For::kReading,
                   Callback::to<&Handover::on_verdict>(this));
  verdict_->enable(true);
  deadline_.start(30s);
}

void Handover::on_verdict() {
  verdict_.reset();
  if (!successor_->became_ready()) return fail("the new process " + successor_->failure());
  const std::string pid = std::to_string(successor_->pid());
  cancel();
  process::notify_systemd("MAINPID=" + pid);
  log::info("upgrade succeeded; this process finishes its connections", {{"new_pid", pid}});
  on_succeeded_();
}

void Handover::on_timeout() {
  fail("the new process was not ready within 30 s");
}

void Handover::fail(const std::string& cause) {
  log::error("upgrade failed; this process carries on", {{"cause", cause}});
  cancel();
}

void Handover::cancel() {
  deadline_.stop();
  verdict_.reset();
  successor_.reset();
}

}  // namespace kubefront::server
