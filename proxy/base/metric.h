#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/base/enum_names.h"

namespace kubefront {

// A figure that threads count and the admin site shows. Declare it once, as a constant beside the
// code that counts it: /metrics and /status list every Metric of the program.
class Metric {
 public:
  struct Names {
    std::string_view name;    // in /metrics; a counter's ends in `_total`, and a gauge's does not
    std::string_view status;  // in /status, as a JSON pointer
    std::string_view help;
  };

  explicit Metric(const Names& names) : Metric(names, "", {""}) {}
  Metric(const Metric&) = delete;
  Metric& operator=(const Metric&) = delete;

  // In order of name.
  static std::vector<const Metric*> all();

  const Names& names() const { return names_; }
  // Empty unless it is a MetricBy.
  std::string_view label() const { return label_; }
  const std::vector<std::string>& label_values() const { return label_values_; }

 protected:
  Metric(const Names& names, std::string_view label, std::vector<std::string> label_values);

 private:
  friend class Counts;

  const Names names_;
  const std::string_view label_;
  const std::vector<std::string> label_values_;
  const size_t first_slot_;
};

// One figure for each value of an enum that ends in kCount.
template <class Enum>
class MetricBy : public Metric {
 public:
  MetricBy(std::string_view label, const Names& names) : Metric(names, label, names_of<Enum>()) {}
};

// The value of every Metric. One thread owns it, and hands out copies.
class Counts {
 public:
  Counts();

  void add(const Metric& metric, int64_t amount = 1) { values_[metric.first_slot_] += amount; }
  template <class Enum>
  void add(const MetricBy<Enum>& metric, Enum which) {
    ++values_[metric.first_slot_ + static_cast<size_t>(which)];
  }
  template <class Index = size_t>
  uint64_t of(const Metric& metric, Index which = {}) const {
    return values_[metric.first_slot_ + static_cast<size_t>(which)];
  }
  void merge(const Counts& other);

 private:
  std::vector<uint64_t> values_;
};

// For the buckets of a histogram.
template <size_t N>
void add_each(std::array<uint64_t, N>& totals, const std::array<uint64_t, N>& more) {
  for (size_t i = 0; i < N; ++i) totals[i] += more[i];
}

}  // namespace kubefront
