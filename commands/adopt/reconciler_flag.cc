#include "commands/adopt/reconciler_flag.h"

#include <fmt/format.h>

#include <optional>

#include "commands/adopt/yaml_edit.h"

namespace kubefront::adopt {
namespace {

std::string scalar_at(const std::string& text, const YamlPath& path) {
  const std::vector<std::string> values = yaml_values(text, path);
  return values.empty() ? "" : values.front();
}

// Until v1beta4, `extraArgs` is a map. From then on it is a list, whose last entry counts.
bool has_argument_list(const std::string& text) {
  const std::string version = scalar_at(text, {"apiVersion"});
  return !version.ends_with("/v1beta3") && !version.ends_with("/v1beta2");
}

std::optional<YamlPath> find_argument(const std::string& text) {
  if (!has_argument_list(text)) {
    const YamlPath path{"apiServer", "extraArgs", kReconcilerFlag};
    return yaml_values(text, path).empty() ? std::nullopt : std::optional(path);
  }
  std::optional<YamlPath> found;
  for (size_t i = 0;; ++i) {
    const std::string position = std::to_string(i);
    const std::string name = scalar_at(text, {"apiServer", "extraArgs", position, "name"});
    if (name.empty()) return found;
    if (name == kReconcilerFlag) found = {"apiServer", "extraArgs", position};
  }
}

}  // namespace

std::string reconciler_in(const std::string& text) {
  std::optional<YamlPath> path = find_argument(text);
  if (!path) return "";
  if (has_argument_list(text)) path->emplace_back("value");
  return scalar_at(text, *path);
}

std::string with_reconciler(std::string text, const std::string& value) {
  if (reconciler_in(text) == value) return text;
  while (const std::optional<YamlPath> path = find_argument(text)) text = yaml_remove(text, *path);
  if (value.empty()) return text;
  if (!has_argument_list(text)) {
    return yaml_set(text, {"apiServer", "extraArgs", kReconcilerFlag}, value);
  }
  const std::map<std::string, std::string> argument{{"name", kReconcilerFlag}, {"value", value}};
  return yaml_append(text, {"apiServer", "extraArgs"}, argument);
}

std::string reconciler_command(const std::string& value) {
  const std::string addition =
      value.empty() ? ""
                    : fmt::format(R"( -e 's/^\( *- \)kube-apiserver\r\?$/&\n\1--{}={}/')",
                                  kReconcilerFlag, value);
  return fmt::format("sudo sed -i -e '/--{}=/d'{} /etc/kubernetes/manifests/kube-apiserver.yaml",
                     kReconcilerFlag, addition);
}

}  // namespace kubefront::adopt
