#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "files/strings.h"
#include "proxy/config/keys.h"

namespace kubefront::config {
namespace {

// What other proxies call our keys.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kSynonyms{{
    {"servers", "backends"},
    {"upstreams", "backends"},
    {"apiservers", "backends"},
    {"bind", "listen"},
    {"port", "listen"},
    {"address", "listen"},
    {"threads", "workers"},
    {"certs", "pki"},
    {"tls", "pki"},
    {"controlplaneendpoint", "endpoint"},
    {"loglevel", "log.level"},
    {"accesslog", "log.access"},
}};

// So that watchResume and watch-resume both equal watch_resume.
std::string normalized(std::string_view name) {
  constexpr size_t kLongestCompared = 64;
  std::string letters = files::lower_case(name.substr(0, kLongestCompared));
  std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return letters;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

std::string_view section_of(std::string_view name) {
  const size_t dot = name.find('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

// Lower is nearer. The right word under the wrong section is about as near as one typing slip.
size_t distance(std::string_view typed, std::string_view candidate) {
  const std::string word = normalized(typed.substr(typed.find('.') + 1));
  const std::string other = normalized(candidate.substr(candidate.find('.') + 1));
  const bool overlaps = std::min(word.size(), other.size()) >= 3 &&
                        (other.find(word) != std::string::npos || word.starts_with(other));
  const size_t edits = edit_distance(word, other);
  return 2 * (overlaps ? std::min<size_t>(edits, 2) : edits) +
         (section_of(typed) == section_of(candidate) ? 0 : 3);
}

}  // namespace

std::string nearest_key(std::string_view name) {
  for (const auto& [synonym, key] : kSynonyms) {
    if (normalized(name) == synonym) return std::string(key);
  }
  std::vector<std::string> candidates;
  for (const Key& key : all_keys()) {
    candidates.emplace_back(key.name);
    if (!section_of(key.name).empty()) candidates.emplace_back(section_of(key.name));
  }
  candidates.emplace_back("rules");
  return nearest_of(name, candidates);
}

std::string nearest_of(std::string_view name, const std::vector<std::string>& candidates) {
  return *std::ranges::min_element(
      candidates, {}, [name](const std::string& candidate) { return distance(name, candidate); });
}

}  // namespace kubefront::config
