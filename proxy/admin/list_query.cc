#include "proxy/admin/list_query.h"

#include <fmt/format.h>

#include "proxy/kube/url.h"

namespace kubefront::admin {
namespace {

template <class Enum>
void read_choice(std::string_view query, std::string_view key, Enum& choice, std::string& error) {
  const std::optional<kube::Unescaped> value = kube::query_value(query, key);
  if (!value) return;
  const std::vector<std::string> names = names_of<Enum>();
  const auto found = std::ranges::find(names, value->text());
  if (found != names.end()) {
    choice = static_cast<Enum>(found - names.begin());
  } else {
    error = fmt::format("`{}` must be one of: {}", key, fmt::join(names, ", "));
  }
}

}  // namespace

ListQuery::ListQuery(std::string_view query) {
  read_choice(query, "by", by, error);
  read_choice(query, "sort", sort, error);
  if (const std::optional<kube::Unescaped> value = kube::query_value(query, "limit")) {
    limit = http::parse_length(value->text()).value_or(0);
    if (limit == 0) error = "`limit` must be a number, 1 or more";
  }
}

}  // namespace kubefront::admin
