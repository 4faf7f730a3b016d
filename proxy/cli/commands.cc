#include "proxy/cli/commands.h"

namespace kubefront::cli {

std::vector<Command> all_commands() {
  return {};
}

}  // namespace kubefront::cli
