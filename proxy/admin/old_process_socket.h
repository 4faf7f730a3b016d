#pragma once

#include <filesystem>

#include "proxy/net/listener.h"
#include "proxy/peers/mesh.h"

namespace kubefront::admin {

// Where a process that is being replaced listens for its successors, for as long as it lives. It
// learns of later rules and drains that way, and they count what it still has open.
class OldProcessSocket final : private net::Listener::Handler {
 public:
  // Gives the mesh a link to each old process that listens in `folder`. False if none does.
  static bool link_all(const std::filesystem::path& folder, peers::Mesh& mesh);

  // Throws Error.
  OldProcessSocket(net::Loop& loop, const std::filesystem::path& folder, peers::Mesh& mesh);
  ~OldProcessSocket();

 private:
  void on_accepted(Descriptor socket, const net::Address& /*peer*/) override {
    mesh_.accept_successor(std::move(socket));
  }
  bool is_making_room() override { return false; }

  const std::filesystem::path path_;
  peers::Mesh& mesh_;
  net::Listener listener_;
};

}  // namespace kubefront::admin
