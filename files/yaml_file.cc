#include "files/yaml_file.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "files/yaml_text.h"

namespace kubefront::files {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxExpandedBytes = 8 * kMaxFileBytes;
constexpr size_t kMaxValues = 50'000;
constexpr size_t kMaxDepth = 64;

// Faults are thrown as yaml-cpp's own, and parse_yaml adds the file's name to both.
[[noreturn]] void refuse(const YAML::Mark& mark, const std::string& cause) {
  throw YAML::Exception(mark, cause);
}

void check_bounds(const YAML::Mark& mark, size_t depth, size_t values) {
  if (depth > kMaxDepth) refuse(mark, fmt::format("nested over {} levels deep", kMaxDepth));
  if (values > kMaxValues) refuse(mark, fmt::format("too large: over {} values", kMaxValues));
}

// yaml-cpp scans a whole run of brackets before it reports the first, which takes seconds.
void check_brackets(std::string_view text) {
  constexpr size_t kAllowanceForStrings = 1000;
  YAML::Mark mark;
  size_t open = 0;
  for (const char c : text) {
    if (c == '\n') ++mark.line;
    if ((c == ']' || c == '}') && open > 0) --open;
    if ((c == '[' || c == '{') && ++open > kAllowanceForStrings) check_bounds(mark, open, 0);
  }
}

// Reads the text without building it. This also ends the endless run of empty documents that
// yaml-cpp finds in some broken input.
class DryRun final : public YAML::EventHandler {
 public:
  void read(const std::string& text) {
    // yaml-cpp misses an open quote if the input ends with a line break, so we stop before that.
    const size_t last = text.find_last_not_of(" \t\r\n\0"sv);
    std::istringstream input(text.substr(0, text.find_first_of("\r\n", last + 1)));
    try {
      YAML::Parser parser(input);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::ParserException& error) {
      namespace message = YAML::ErrorMsg;
      if (error.msg != message::EOF_IN_SCALAR && error.msg != message::DOC_IN_SCALAR) throw;
      refuse(last_, "a quote at or after this line is never closed");
    }
  }

 private:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == document_start_) refuse(mark, "unexpected text; check commas and brackets");
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override { count(mark); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t) override { count(mark); }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    count(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    ++depth_;
    count(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    ++depth_;
    count(mark);
  }
  void OnSequenceEnd() override { --depth_; }
  void OnMapEnd() override { --depth_; }

  void count(const YAML::Mark& mark) {
    last_ = mark;
    check_bounds(mark, depth_, ++values_);
  }

  YAML::Mark last_;
  int document_start_ = -1;
  size_t depth_ = 0;
  size_t values_ = 0;
};

// Walks documents as their readers will, through aliases, so that it meets any alias that
// multiplies or contains itself. On the way it refuses duplicate keys and applies merge keys.
class Resolver {
 public:
  void resolve(const YAML::Node& node, size_t depth) {
    check_bounds(node.Mark(), depth, ++values_);
    if (node.IsScalar()) bytes_ += node.Scalar().size();
    if (bytes_ > kMaxExpandedBytes) refuse(node.Mark(), "too large once its aliases are expanded");
    if (node.IsMap()) resolve_map(node, depth);
    if (!node.IsSequence()) return;
    for (const YAML::Node& item : node) resolve(item, depth + 1);
  }

 private:
  using KeyLines = std::map<std::string, int>;

  void resolve_map(YAML::Node map, size_t depth) {
    KeyLines keys;
    std::vector<YAML::Node> merged;
    for (const auto& entry : map) {
      const YAML::Node& key = entry.first;
      if (key.IsMap() || key.IsSequence()) {
        refuse(key.Mark(), "a key must be plain text; is a {{ template }} left unfilled?");
      }
      resolve(key, depth);
      resolve(entry.second, depth + 1);
      const auto [first, is_new] = keys.emplace(key.Scalar(), key.Mark().line + 1);
      if (!is_new) {
        refuse(key.Mark(), fmt::format("duplicate key {}, first given on line {}; keep one",
                                       quote(key.Scalar()), first->second));
      }
      if (key.Scalar() == "<<") merged.push_back(entry.second);
    }
    if (merged.empty()) return;
    map.remove("<<");
    if (!merged[0].IsSequence()) return merge(merged[0], map, keys);
    for (const YAML::Node& source : merged[0]) merge(source, map, keys);
  }

  static void merge(const YAML::Node& source, YAML::Node& map, KeyLines& keys) {
    if (!source.IsMap()) refuse(source.Mark(), "<< takes a mapping, such as *defaults");
    for (const auto& entry : source) {
      if (keys.emplace(entry.first.Scalar(), 0).second) map.force_insert(entry.first, entry.second);
    }
  }

  size_t values_ = 0;
  size_t bytes_ = 0;
};

std::string explain(const YAML::Exception& error, std::string_view line) {
  namespace message = YAML::ErrorMsg;
  const std::string& cause = error.msg;
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "this line is indented with a tab; replace it with spaces";
  }
  if (trim(line).starts_with("```")) return "this is a Markdown fence; remove the ``` lines";
  if (cause == message::MAP_VALUE || cause == message::END_OF_MAP || cause == message::END_OF_SEQ ||
      cause == message::BLOCK_ENTRY) {
    return fmt::format(
        "not valid YAML ({}); check the indentation here and on the line before, "
        "write `key: value` with a space, and put values such as \"[::1]:6443\" in "
        "quotes",
        cause);
  }
  if (cause == message::END_OF_SEQ_FLOW || cause == message::END_OF_MAP_FLOW) {
    return "not valid YAML: a comma or a closing bracket is missing at or before this line";
  }
  if (dynamic_cast<const YAML::ParserException*>(&error) == nullptr) return cause;
  return fmt::format("not valid YAML: {}", quote(cause));
}

Error describe(const YAML::Exception& error, std::string_view text, const std::string& origin) {
  int number = 1;
  size_t end = text.find('\n');
  for (; number <= error.mark.line && end + 1 < text.size(); ++number) {
    text.remove_prefix(end + 1);
    end = text.find('\n');
  }
  return Error{fmt::format("{}:{}: {}", origin, number, explain(error, text.substr(0, end)))};
}

}  // namespace

std::vector<YAML::Node> parse_yaml(std::string_view text, const std::string& origin) {
  if (text.size() > kMaxFileBytes) {
    throw Error(fmt::format("{} is too large (over {} bytes)", origin, kMaxFileBytes));
  }
  const std::string plain = with_plain_indentation(text, origin);
  try {
    check_brackets(plain);
    DryRun().read(plain);
    Resolver resolver;
    std::vector<YAML::Node> documents;
    for (const YAML::Node& document : YAML::LoadAll(plain)) {
      if (document.IsNull()) continue;
      resolver.resolve(document, 1);
      documents.push_back(document);
    }
    return documents;
  } catch (const YAML::Exception& error) {
    throw describe(error, without_padding(plain), origin);
  }
}

std::vector<YAML::Node> load_yaml(const std::filesystem::path& path) {
  return parse_yaml(read_bytes(path), path.string());
}

}  // namespace kubefront::files
