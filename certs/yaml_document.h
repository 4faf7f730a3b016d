#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "certs/sans.h"
#include "files/error.h"
#include "files/strings.h"
#include "files/yaml_file.h"

namespace kubefront::certs {

using Parser = std::string (*)(std::string_view);

// One YAML document, read by dotted paths.
class Document {
 public:
  // `source` is the text that `root` was read from.
  Document(const YAML::Node& root, std::string origin, std::string_view source,
           std::vector<std::string>& warnings)
      : root_(root), origin_(std::move(origin)), source_(source), warnings_(warnings) {}

  Document part(const YAML::Node& node) const { return {node, origin_, source_, warnings_}; }

  std::optional<YAML::Node> find(std::string_view path, bool strict = true) const {
    YAML::Node node = root_;
    for (size_t start = 0; start <= path.size();) {
      const size_t end = std::min(path.find('.', start), path.size());
      if (!node.IsMap()) {
        if (!strict || start == 0) return std::nullopt;
        fail(node,
             fmt::format("{} must hold keys; check the indentation", path.substr(0, start - 1)));
      }
      const auto child = find_key(node, path.substr(start, end - start));
      if (!child || child->IsNull()) return std::nullopt;
      node.reset(*child);
      start = end + 1;
    }
    return node;
  }

  std::string text(std::string_view path) const {
    const auto node = find(path);
    return node ? scalar(*node, path) : "";
  }

  // Appends the value at `path`, or each one if it is a list. An empty value is an absent one.
  void collect(std::string_view path, Parser parser, std::vector<std::string>& into,
               bool is_list = false) const {
    const auto node = find(path);
    if (!node) return;
    const auto add = [&](const YAML::Node& item) {
      const std::string value = scalar(item, path);
      if (value.empty()) return;
      try {
        into.push_back(parser(value));
      } catch (const Error& error) {
        fail(item, fmt::format("{}: {}", path, error.what()));
      }
    };
    if (!is_list || !node->IsSequence()) return add(*node);
    for (const YAML::Node& item : *node) {
      if (scalar(item, path).empty()) warn_of_empty(item, path);
      add(item);
    }
  }

  // For a key that belongs to another version or kind.
  void warn_if_set(std::string_view path, const std::string& advice) const {
    if (const auto node = find(path, false)) {
      warnings_.push_back(fmt::format("{}: {} is ignored here; {}", place(*node), path, advice));
    }
  }

  [[noreturn]] void fail(const YAML::Node& node, const std::string& cause) const {
    throw Error(fmt::format("{}: {}", place(node), cause));
  }

  const YAML::Node& root() const { return root_; }
  const std::string& origin() const { return origin_; }

 private:
  std::optional<YAML::Node> find_key(const YAML::Node& map, std::string_view key) const {
    for (const auto& entry : map) {
      const std::string& name = entry.first.Scalar();
      if (name == key) return entry.second;
      if (files::lower_case(name) != files::lower_case(key)) continue;
      add_unique(warnings_, {fmt::format("{}: {} is ignored; it must be spelled {}",
                                         place(entry.first), name, key)});
    }
    return std::nullopt;
  }

  std::string scalar(const YAML::Node& node, std::string_view path) const {
    if (node.IsNull()) return "";
    if (!node.IsScalar()) fail(node, fmt::format("{} must be plain text; put it in quotes", path));
    return std::string(files::trim(node.Scalar()));
  }

  // An item with no text at all has the position of whatever follows it, so this looks for its
  // dash.
  void warn_of_empty(const YAML::Node& item, std::string_view path) const {
    std::vector<std::string> lines =
        files::split_lines(files::with_unix_lines(files::without_padding(source_)));
    const auto line = static_cast<size_t>(std::max(item.Mark().line, 0));
    lines.resize(line + 1);
    lines.back().resize(std::min(lines.back().size(), static_cast<size_t>(item.Mark().column)));
    while (item.IsNull() && lines.size() > 1 &&
           (files::trim(lines.back()).empty() || files::trim(lines.back()).starts_with('#'))) {
      lines.pop_back();
    }
    warnings_.push_back(fmt::format("{}:{}: {} has an empty item, which kubeadm refuses; remove it",
                                    origin_, lines.size(), path));
  }

  std::string place(const YAML::Node& node) const {
    return node.Mark().is_null() ? origin_ : fmt::format("{}:{}", origin_, node.Mark().line + 1);
  }

  YAML::Node root_;
  std::string origin_;
  std::string_view source_;
  std::vector<std::string>& warnings_;
};

}  // namespace kubefront::certs
