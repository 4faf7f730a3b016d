#include "proxy/cli/commands.h"
#include "proxy/cli/parser.h"

int main(int argc, char** argv) {
  return kubefront::cli::dispatch(kubefront::cli::all_commands(), argc, argv);
}
