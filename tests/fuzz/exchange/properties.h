#pragma once

#include <set>

#include "tests/fuzz/exchange/backend.h"
#include "tests/fuzz/exchange/client.h"

// What must hold of the requests that reached the backends, and of what the clients got.
namespace kubefront::script {

// `renamed`: a reload has given the user's field its other name by now.
inline void require_right_identity(const Call& call, const std::deque<Client>& clients,
                                   bool renamed) {
  const std::vector<std::string> addresses = call.values("x-forwarded-for");
  require(addresses.size() == 1, "a request has one address");
  const auto client = std::ranges::find(clients, addresses.front(), &Client::ip);
  require(client != clients.end(), "the address is the client's");
  for (auto [name, value] : call.fields) {
    std::ranges::replace(name, '_', '-');
    require(value != kForged || !(name.starts_with("x-remote-") || name == "x-real-ip"),
            "no reserved field of a client's reaches a backend");
  }

  if (renamed && call.connection.has_stalled()) return;
  std::vector<std::string> users = call.values("x-remote-user");
  if (renamed) std::ranges::copy(call.values(kRenamedUserField), std::back_inserter(users));
  const bool believed = call.connection.credential() == upstream::Credential::kFrontProxy;
  require(believed ? users == std::vector{client->user()} : users.empty(),
          "a request names its own user, and only beside the front-proxy certificate");
}

inline void require_block_holds(const Client::Request& request, const std::deque<Call>& calls) {
  // What breaks the rules may happen to name the token's owner wrongly.
  const auto may_lie = [](const Call& call) {
    return call.garbled || call.connection.broke_rules();
  };
  if (!request.follows_block || std::ranges::any_of(calls, may_lie)) return;
  for (const Call& call : calls) {
    require(call.value(kRequestId) != request.id || call.owner() != kBlockedUser,
            "a blocked user's request reaches no backend");
  }
}

inline void require_no_write_twice(const std::deque<Call>& calls) {
  std::set<std::string> run;
  for (const Call& call : calls) {
    // What breaks the rules may happen to be a refusal.
    if (call.refused || call.connection.broke_rules()) continue;
    if (call.is_plain_read && !call.is_proxied()) continue;
    const std::string id = call.value(kRequestId);
    require(id.empty() || run.insert(id).second, "what is not replayable is run at most once");
  }
}

// Every watch starts at version 1, and each event is the next.
inline void require_exact_events(const Client::Request& request, const std::deque<Call>& calls,
                                 bool bookmarks_may_pass) {
  for (const Call& call : calls) {
    if (call.value(kRequestId) != request.id) continue;
    if (call.garbled || call.connection.broke_rules()) return;
  }
  size_t version = 1;
  std::string_view rest = request.response;
  for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
       rest.remove_prefix(end + 1)) {
    const std::string_view line = rest.substr(0, end);
    if (line.starts_with(R"({"type":"BOOKMARK")")) {
      require(request.wants_bookmarks || bookmarks_may_pass, "only who asks gets bookmarks");
    } else if (line.starts_with(R"({"type":"MODIFIED")")) {
      require(line.find(fmt::format(R"("{}"}}}}}})", ++version)) != std::string_view::npos,
              "a watch loses and repeats no event");
    }
    require(line.find(R"({"type")", 1) == std::string_view::npos, "a watch joins no two events");
  }
}

}  // namespace kubefront::script
