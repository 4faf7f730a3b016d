#include "commands/adopt/yaml_edit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <optional>
#include <utility>

#include "files/error.h"
#include "files/strings.h"
#include "files/yaml_file.h"

namespace kubefront::adopt {
namespace {

using YAML::Node;
using Lines = std::vector<std::string>;

constexpr const char* kQuotedTag = "!";
constexpr const char* kTooUnusual = "its YAML is too unusual to edit safely; use `kubectl edit`";

Node load(const std::string& text) {
  // Checked for size and sense first; then loaded plainly, which keeps positions and quoting.
  if (files::parse_yaml(text, "YAML").size() != 1) throw Error("expected one YAML document");
  try {
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {  // such as a no-break space, which parse_yaml forgives
    throw Error(fmt::format("line {}: {}; retype that line and the one before it",
                            error.mark.line + 1, error.msg));
  }
}

std::optional<Node> child_of(const Node& parent, const std::string& step) {
  if (parent.IsMap() && parent[step]) return parent[step];
  for (size_t i = 0; parent.IsSequence() && i < parent.size(); ++i) {
    if (std::to_string(i) == step) return parent[i];
  }
  return std::nullopt;
}

// Quoted unless YAML could take it for nothing but a string.
Node string_node(const std::string& value) {
  Node node(value);
  const bool is_address = value.find("://") != value.npos || std::ranges::count(value, '.') >= 2;
  if (!is_address || std::isalnum(static_cast<unsigned char>(value[0])) == 0) {
    node.SetTag(kQuotedTag);
  }
  return node;
}

// yaml-cpp's own writer drops quotes, which would turn an apiserver's "true" into a boolean.
std::string render_leaf(const Node& node) {
  if (node.IsMap()) return "{}";
  if (node.IsSequence()) return "[]";
  if (node.IsNull()) return "null";
  const bool is_plain = node.Tag().empty() || node.Tag() == "?";
  if (is_plain && node.Scalar().find('\n') == std::string::npos) return node.Scalar();
  YAML::Emitter quoted;
  quoted << YAML::DoubleQuoted << node.Scalar();
  return quoted.c_str();
}

Lines render(const Node& node);

Lines render_entry(const std::string& key, const Node& value) {
  if (value.size() == 0) return {key + ": " + render_leaf(value)};
  Lines lines{key + ":"};
  for (const std::string& line : render(value)) lines.push_back(value.IsMap() ? "  " + line : line);
  return lines;
}

// In kubeadm's layout.
Lines render(const Node& node) {
  if (node.size() == 0) return {render_leaf(node)};
  Lines lines;
  for (const auto& member : node) {
    if (node.IsMap()) {
      const Lines entry = render_entry(render_leaf(member.first), member.second);
      lines.insert(lines.end(), entry.begin(), entry.end());
      continue;
    }
    const char* lead = "- ";
    for (const std::string& line : render(member))
      lines.push_back(std::exchange(lead, "  ") + line);
  }
  return lines;
}

std::string join(const Lines& lines) {
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

// One past the last line of the block entry whose key is at `key`.
size_t end_of_entry(const Lines& lines, const YAML::Mark& key) {
  const auto column = static_cast<size_t>(key.column);
  size_t end = static_cast<size_t>(key.line) + 1;
  for (size_t i = end; i < lines.size(); ++i) {
    const size_t indent = lines[i].find_first_not_of(" \r");
    if (indent == std::string::npos || lines[i][indent] == '#') continue;
    if (indent < column || (indent == column && lines[i][indent] != '-')) break;
    end = i + 1;
  }
  return end;
}

// Writes one entry of a block map in place of the old one, or after the map's last.
std::string splice(const std::string& text, const Node& map, const std::string& key,
                   const Node& value) {
  Lines lines = files::split_lines(text);
  YAML::Mark mark;
  bool exists = false;
  for (auto member = map.begin(); member != map.end() && !exists; ++member) {
    mark = member->first.Mark();
    exists = member->first.Scalar() == key;
  }
  const size_t end = end_of_entry(lines, mark);
  const size_t start = exists ? static_cast<size_t>(mark.line) : end;
  const std::string indent(static_cast<size_t>(mark.column), ' ');

  Lines entry = render_entry(key, value);
  for (std::string& line : entry) line.insert(0, indent);
  if (exists) entry[0].replace(0, indent.size(), lines.at(start), 0, indent.size());  // keeps "- "
  const auto at = [&](size_t line) { return lines.begin() + static_cast<ptrdiff_t>(line); };
  lines.insert(lines.erase(at(start), at(end)), entry.begin(), entry.end());
  return join(lines);
}

bool reads_as(const std::string& text, const Node& expected) {
  try {
    return render(load(text)) == render(expected);
  } catch (const Error&) {
    return false;
  }
}

std::string edit(const std::string& text, const YamlPath& path,
                 const std::function<void(Node&)>& change) {
  // Written out and read again, so that no alias shares the node that changes.
  std::vector<Node> wanted{load(join(render(load(text))))};
  if (render(wanted.front()) != render(load(text))) throw Error(kTooUnusual);
  for (const std::string& step : path) {
    Node parent = wanted.back();
    const std::optional<Node> child = child_of(parent, step);
    if (!child && (parent.IsSequence() || parent.IsScalar())) {
      throw Error(fmt::format("`{}` is not where it belongs", fmt::join(path, ".")));
    }
    if (!child) parent[step] = Node(YAML::NodeType::Null);
    wanted.push_back(child ? *child : parent[step]);
  }
  change(wanted.back());

  // The deepest splice that reads back as intended wins.
  std::string result = join(render(wanted.front()));
  Node original = load(text);
  for (size_t depth = 0; depth < path.size(); ++depth) {
    if (original.IsMap() && original.Style() == YAML::EmitterStyle::Block) {
      std::string spliced = splice(text, original, path[depth], wanted[depth + 1]);
      if (reads_as(spliced, wanted.front())) result = std::move(spliced);
    }
    const std::optional<Node> child = child_of(original, path[depth]);
    if (!child) break;
    original.reset(*child);
  }
  if (!text.ends_with('\n')) result.pop_back();
  if (!reads_as(result, wanted.front())) throw Error(kTooUnusual);
  return result;
}

std::string append_node(const std::string& text, const YamlPath& path, const Node& item) {
  return edit(text, path, [&](Node& list) {
    if (!list.IsSequence() && !list.IsNull()) {
      throw Error(fmt::format("`{}` should be a list", fmt::join(path, ".")));
    }
    list.push_back(item);
  });
}

}  // namespace

std::vector<std::string> yaml_values(const std::string& text, const YamlPath& path) {
  Node node = load(text);
  for (const std::string& step : path) {
    const std::optional<Node> child = child_of(node, step);
    if (!child) return {};
    node.reset(*child);  // assignment would overwrite the document
  }
  if (node.IsScalar()) return {node.Scalar()};
  if (node.IsMap()) throw Error(fmt::format("`{}` should not be a map", fmt::join(path, ".")));
  std::vector<std::string> values;
  for (const Node& item : node) values.push_back(item.Scalar());
  return values;
}

std::string yaml_set(const std::string& text, const YamlPath& path, const std::string& value) {
  return edit(text, path, [&](Node& node) { node = string_node(value); });
}

std::string yaml_append(const std::string& text, const YamlPath& path, const std::string& value) {
  return append_node(text, path, string_node(value));
}

std::string yaml_append(const std::string& text, const YamlPath& path,
                        const std::map<std::string, std::string>& entries) {
  Node item;
  for (const auto& [key, value] : entries) item[key] = string_node(value);
  return append_node(text, path, item);
}

std::string yaml_remove(const std::string& text, YamlPath path) {
  const std::string last = path.back();
  path.pop_back();
  return edit(text, path, [&](Node& parent) {
    parent.IsSequence() ? parent.remove(std::stoul(last)) : parent.remove(last);
  });
}

}  // namespace kubefront::adopt
