#pragma once

#include "certs/renewal_record.h"

namespace kubefront::setup {

// What `init` hands to `join`. Everything here throws Error.
struct JoinFile {
  static constexpr std::chrono::hours kLifetime{24};

  std::string to_text() const;
  // Dates are not judged here.
  static JoinFile parse(std::string_view bytes, const std::string& origin);
  static bool is_one(const std::filesystem::path& path);

  int64_t not_after() const {
    return tls::window_of(set.front_proxy.chain.front().get()).not_after;
  }

  certs::RenewalRecord::Site site;
  std::vector<std::string> backends;
  certs::CertificateSet set;  // with no witness, which would outlast the rest
};

}  // namespace kubefront::setup
