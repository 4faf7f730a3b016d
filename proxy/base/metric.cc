#include "proxy/base/metric.h"

#include <algorithm>
#include <utility>

namespace kubefront {
namespace {

// Metrics add themselves before main() begins, so it needs no lock.
struct Registry {
  std::vector<const Metric*> metrics;
  size_t slots = 0;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

Metric::Metric(const Names& names, std::string_view label, std::vector<std::string> label_values)
    : names_(names),
      label_(label),
      label_values_(std::move(label_values)),
      first_slot_(registry().slots) {
  registry().slots += label_values_.size();
  registry().metrics.push_back(this);
}

std::vector<const Metric*> Metric::all() {
  std::vector<const Metric*> metrics = registry().metrics;
  std::ranges::sort(metrics, {}, [](const Metric* metric) { return metric->names().name; });
  return metrics;
}

Counts::Counts() : values_(registry().slots) {}

void Counts::merge(const Counts& other) {
  for (size_t i = 0; i < values_.size(); ++i) values_[i] += other.values_[i];
}

}  // namespace kubefront
