#include <csignal>

#include "commands/cli/commands.h"
#include "commands/cli/parser.h"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // a reader that leaves must not stop a command halfway
  return kubefront::cli::dispatch(kubefront::cli::all_commands(), argc, argv);
}
