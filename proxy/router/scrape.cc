#include "proxy/router/scrape.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "proxy/base/exposition.h"
#include "proxy/kube/url.h"
#include "proxy/net/handoff.h"
#include "proxy/net/socket.h"
#include "proxy/router/instance_link.h"

namespace kubefront::router {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{1} << 20;

// What has come already is read even after the deadline, so a stuck instance costs no other its
// answer.
std::optional<std::string> read_body(int socket, TimePoint deadline) {
  std::string text;
  std::array<char, 16384> piece{};
  for (ssize_t count = 0; (count = recv(socket, piece.data(), piece.size(), 0)) != 0;) {
    if (count > 0) {
      if (text.append(piece.data(), static_cast<size_t>(count)).size() > kMaxAnswerBytes) return {};
      continue;
    }
    if (!net::would_block(errno)) return {};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd readable{socket, POLLIN};
    if (left <= 0 || poll(&readable, 1, static_cast<int>(left)) == 0) return {};
  }
  const size_t head_end = text.find("\r\n\r\n");
  if (!text.starts_with("HTTP/1.1 200") || head_end == std::string::npos) return {};
  return text.substr(head_end + 4);
}

// The format wants all samples of a metric together, under one HELP and one TYPE.
class Families {
 public:
  void add(const std::string& cluster, std::string_view page) {
    const std::string label = Exposition::label("cluster", cluster);
    std::string* family = nullptr;
    bool is_first = false;
    // An instance that has died while it answered leaves half a line.
    for (page = page.substr(0, page.rfind('\n') + 1); !page.empty();) {
      const std::string_view line = kube::take_until(page, '\n');
      if (line.starts_with(kHelp)) {
        const std::string_view name = line.substr(0, line.find(' ', kHelp.size()));
        family = &by_name_[std::string(name)];
        is_first = family->empty();
      }
      if (family == nullptr) continue;
      if (!line.starts_with('#')) {
        append_sample(line, label, *family);
      } else if (is_first) {
        family->append(line).append("\n");
      }
    }
  }

  void append_to(std::string& page) const {
    for (const auto& [name, text] : by_name_) page += text;
  }

 private:
  static constexpr std::string_view kHelp = "# HELP ";

  static void append_sample(std::string_view line, const std::string& label, std::string& out) {
    const size_t end = line.find_first_of("{ ");
    if (end == std::string_view::npos) return;
    out.append(line.substr(0, end)).append("{").append(label);
    out.append(line[end] == '{' ? "," : "} ").append(line.substr(end + 1)).append("\n");
  }

  std::map<std::string, std::string> by_name_;
};

std::string own_metrics(const Counters& own, const std::vector<Answer>& answers) {
  Exposition out;
  out.gauge("router_cluster_up", "Whether the cluster's instance has answered this scrape.");
  for (const Answer& each : answers) out.add(each.body.has_value(), {{"cluster", each.cluster}});
  out.counter("router_connections_total", "Connections handed to the cluster's instance.");
  for (const auto& [cluster, count] : own.handed_over) out.add(count, {{"cluster", cluster}});
  out.counter("router_refusals_total", "Connections that the router has closed.");
  for (size_t i = 0; i < kRefusalNames.size(); ++i)
    out.add(own.refusals.of(i), {{"reason", kRefusalNames[i]}});
  out.gauge("router_waiting_connections", "Connections that wait for their hello or instance.")
      .add(own.waiting);
  out.gauge("router_problems", "Files and addresses that the router cannot use.").add(own.problems);
  return out.take();
}

}  // namespace

std::vector<Answer> ask_instances(std::span<const Route> routes, std::string_view path,
                                  Duration patience) {
  const std::string request = fmt::format("{}GET {} HTTP/1.0\r\n\r\n", net::kMetricsFollow, path);
  std::vector<Descriptor> links;
  for (const Route& route : routes) {
    std::string ignored;
    links.push_back(connect_to_instance(route.state_dir, ignored));
    if (links.back()) send(links.back().get(), request.data(), request.size(), MSG_NOSIGNAL);
  }
  const TimePoint deadline = Clock::now() + patience;
  std::vector<Answer> answers;
  for (size_t i = 0; i < routes.size(); ++i)
    answers.push_back(
        {routes[i].cluster, links[i] ? read_body(links[i].get(), deadline) : std::nullopt});
  return answers;
}

std::string merge_metrics(const Counters& own, const std::vector<Answer>& answers) {
  Families families;
  for (const Answer& each : answers) {
    if (each.body) families.add(each.cluster, *each.body);
  }
  std::string page = own_metrics(own, answers);
  families.append_to(page);
  return page;
}

}  // namespace kubefront::router
