#pragma once

#include <map>
#include <tuple>

#include "proxy/router/route_table.h"

namespace kubefront::router {

// Follows the folder of clusters' files. A file that breaks keeps its last good route, as its
// instance keeps its last good configuration. Of two with one endpoint, the older keeps it.
class ClusterFolder {
 public:
  struct Contents {
    std::vector<Route> routes;
    std::map<std::string, std::string> problems;  // by cluster

    bool operator==(const Contents&) const = default;
  };

  explicit ClusterFolder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Reads only the files that have changed. It may block. Throws Error if the folder is unreadable.
  Contents scan();

 private:
  // When it was written, when its mode last changed, and its inode.
  using Stamp = std::tuple<int64_t, int64_t, uint64_t>;
  struct File {
    std::optional<Stamp> stamp;
    std::optional<Route> route;
    std::string problem;
    std::pair<uint64_t, int64_t> claimed_at;  // its endpoint: in which scan, and when written
  };

  static Stamp stamp_of(const std::filesystem::path& path);
  void read(const std::string& cluster, const std::filesystem::path& path, File& file) const;
  Contents settle_endpoints() const;

  const std::filesystem::path folder_;
  std::map<std::string, File> files_;
  uint64_t scans_ = 0;
};

}  // namespace kubefront::router
