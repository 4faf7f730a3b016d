#include "proxy/admin/ledger.h"

#include <algorithm>
#include <random>

#include <utility>
#include "files/error.h"
#include "proxy/admin/rule_json.h"
#include "proxy/peers/message.h"

namespace kubefront::admin {
namespace {

constexpr std::string_view kDrainPrefix = "drain:";
constexpr int64_t kPerSecond = 1000;

// Small enough for any reader of JSON.
uint64_t new_id() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1, uint64_t{1} << 52)(source);
}

std::string drain_key(const std::string& address) {
  return std::string(kDrainPrefix) + address;
}

int64_t shifted(const Json& time, int64_t shift) {
  const int64_t theirs = peers::time_from(time);
  return theirs == 0 ? 0 : std::clamp<int64_t>(theirs + shift, 1, 100'000'000'000'000);
}

}  // namespace

bool Ledger::Entry::replaces_change(const Entry& other) const {
  return std::ranges::count(replaces, other.id) > 0;
}

// A change that is too old to be named any more loses by its time.
void Ledger::Entry::take_history_of(const Entry& other) {
  constexpr size_t kHistory = 16;
  if (other.id != id) {
    std::erase(replaces, other.id);
    replaces.insert(replaces.begin(), other.id);
  }
  for (const uint64_t earlier : other.replaces) {
    if (replaces.size() >= kHistory) break;
    if (earlier != id && std::ranges::count(replaces, earlier) == 0) replaces.push_back(earlier);
  }
  replaces.resize(std::min(replaces.size(), kHistory));
}

Ledger Ledger::record(const std::string& key, Entry entry) {
  entry.id = new_id();
  if (const auto old = entries_.find(key); old != entries_.end())
    entry.take_history_of(old->second);
  Ledger change;
  change.entries_[key] = entries_[key] = std::move(entry);
  forget_old_removals();
  return change;
}

// The newest throttle applies first, even if the clock has been set back.
int64_t Ledger::next_time(int64_t now) const {
  for (const auto& [key, entry] : entries_) {
    if (entry.rule) now = std::max(now, entry.time + 1);
  }
  return now;
}

Ledger Ledger::set_rule(const CommandRule& rule, int64_t now) {
  return record(rule.rule.name,
                {.time = rule.rule.block ? now : next_time(now), .is_set = true, .rule = rule});
}

Ledger Ledger::remove_rule(const std::string& name, int64_t now) {
  return record(name, {.time = now});
}

Ledger Ledger::drain(const std::string& address, bool is_forced, int64_t now) {
  return record(drain_key(address), {.time = now, .is_set = true, .is_forced = is_forced});
}

Ledger Ledger::undrain(const std::string& address, int64_t now) {
  return record(drain_key(address), {.time = now});
}

Ledger Ledger::merge(const Ledger& other) {
  std::vector<std::string> differed;
  for (const auto& [key, theirs] : other.entries_) {
    const auto [place, is_new] = entries_.try_emplace(key, theirs);
    Entry& ours = place->second;
    if (is_new || ours.id != theirs.id) differed.push_back(key);
    if (is_new) continue;
    const bool we_replace = ours.replaces_change(theirs);
    const bool they_replace = theirs.replaces_change(ours);
    // Two copies can judge a close race differently, and each change then names the other.
    const bool theirs_wins =
        ours.id == theirs.id         ? false
        : we_replace != they_replace ? they_replace
        : we_replace                 ? theirs.id > ours.id
                     : std::pair(theirs.time, theirs.id) > std::pair(ours.time, ours.id);
    const Entry loser = theirs_wins ? std::exchange(ours, theirs) : theirs;
    ours.take_history_of(loser);
  }
  forget_old_removals();
  Ledger news;
  for (const std::string& key : differed) {
    if (const auto kept = entries_.find(key); kept != entries_.end()) news.entries_.insert(*kept);
  }
  return news;
}

void Ledger::forget_old_removals() {
  std::vector<std::pair<int64_t, std::string>> removals;
  if (entries_.size() <= kRemovalsKept) return;
  for (const auto& [key, entry] : entries_) {
    if (!entry.is_set) removals.emplace_back(entry.time, key);
  }
  std::ranges::sort(removals, std::greater());
  for (size_t i = kRemovalsKept; i < removals.size(); ++i) entries_.erase(removals[i].second);
}

// Every copy does this by itself, so it is no change of its own.
std::vector<CommandRule> Ledger::expire(int64_t now) {
  std::vector<CommandRule> ended;
  for (auto& [key, entry] : entries_) {
    if (!entry.rule || entry.rule->expires == 0 || now / kPerSecond < entry.rule->expires) continue;
    ended.push_back(std::move(*entry.rule));
    entry.rule.reset();
    entry.is_set = false;
  }
  return ended;
}

std::vector<CommandRule> Ledger::rules() const {
  std::multimap<int64_t, const CommandRule*> by_time;
  for (const auto& [key, entry] : entries_) {
    if (entry.rule) by_time.emplace(entry.time, &*entry.rule);
  }
  std::vector<CommandRule> found;
  found.reserve(by_time.size());
  for (const auto& [time, rule] : by_time) found.push_back(*rule);
  return found;
}

const CommandRule* Ledger::find_rule(const std::string& name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() && found->second.rule ? &*found->second.rule : nullptr;
}

std::vector<Ledger::Drain> Ledger::drains() const {
  std::vector<Drain> found;
  for (const auto& [key, entry] : entries_) {
    if (entry.is_set && !entry.rule)
      found.push_back({key.substr(kDrainPrefix.size()), entry.time, entry.is_forced});
  }
  return found;
}

Json Ledger::to_json() const {
  Json json{{"rules", Json::array()}, {"drained", Json::array()}, {"changes", Json::array()}};
  for (const CommandRule& each : rules()) {
    Json& rule = json["rules"].emplace_back(admin::to_json(each.rule));
    rule.update({{"by", each.by}, {"created", each.created}, {"expires", each.expires}});
  }
  for (const Drain& each : drains()) json["drained"].push_back(each.address);
  for (const auto& [key, entry] : entries_) {
    Json& change = json["changes"].emplace_back(
        Json{{"of", key}, {"id", entry.id}, {"time", entry.time}, {"replaces", entry.replaces}});
    if (entry.is_forced) change["forced"] = true;
  }
  return json;
}

Ledger Ledger::from_json(const Json& json, int64_t shift) {
  const int64_t shift_in_seconds = std::llround(static_cast<double>(shift) / kPerSecond);
  Ledger ledger;
  // Without `changes`, the rules keep their order, and a drain is older than any change.
  int64_t time = 0;
  for (const Json& saved : json.at("rules").get_ref<const Json::array_t&>()) {
    const CommandRule rule{command_rule_from(saved), saved.at("by"),
                           shifted(saved.at("created"), shift_in_seconds),
                           shifted(saved.at("expires"), shift_in_seconds)};
    // The name is a digest of the match, so this notices a changed letter in it.
    if (rule.rule.name != saved.at("name").get<std::string>())
      throw Error("a rule does not fit its name");
    time = std::max(time + 1, std::min<int64_t>(rule.created, 100'000'000'000) * kPerSecond);
    ledger.entries_[rule.rule.name] = {.id = new_id(), .time = time, .is_set = true, .rule = rule};
  }
  for (const std::string& address : json.at("drained").get<std::vector<std::string>>()) {
    ledger.entries_[drain_key(address)] = {.id = new_id(), .is_set = true, .is_forced = true};
  }
  if (!json.contains("changes")) return ledger;
  for (const Json& change : json.at("changes").get_ref<const Json::array_t&>()) {
    Entry& entry = ledger.entries_[change.at("of").get<std::string>()];
    entry.id = change.at("id");
    entry.time = shifted(change.at("time"), shift);
    entry.replaces = change.at("replaces").get<std::vector<uint64_t>>();
    entry.is_forced = change.value("forced", false);
  }
  return ledger;
}

}  // namespace kubefront::admin
