#include "proxy/kube/media_type.h"

#include "proxy/base/ascii.h"
#include "proxy/kube/url.h"

namespace kubefront::kube {
namespace {

std::string_view bare(std::string_view text) {
  constexpr std::string_view kAround = " \t\"";
  const size_t first = text.find_first_not_of(kAround);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kAround) - first + 1);
}

}  // namespace

MediaType::MediaType(std::string_view text)
    : name_(bare(take_until(text, ';'))), parameters_(text) {}

bool MediaType::is(std::string_view lower_case_name) const {
  return ascii::equal_ignoring_case(name_, lower_case_name);
}

std::string_view MediaType::parameter(std::string_view lower_case_name) const {
  for (std::string_view rest = parameters_; !rest.empty();) {
    std::string_view pair = take_until(rest, ';');
    if (ascii::equal_ignoring_case(bare(take_until(pair, '=')), lower_case_name)) return bare(pair);
  }
  return {};
}

}  // namespace kubefront::kube
