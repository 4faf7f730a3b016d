#include <cstdio>
#include <exception>

#include "commands/cli/commands.h"
#include "files/text_file.h"
#include "packaging/manual/manual.h"

int main(int argc, char** argv) try {
  using namespace kubefront;
  if (argc != 3) throw Error("usage: kubefront_manual MAN_TEMPLATE OUTPUT_FOLDER");
  const std::filesystem::path folder = argv[2];
  std::filesystem::create_directories(folder);
  const manual::Commands commands = cli::all_commands();
  const std::string man_page = manual::man_page(files::read_text(argv[1]), commands);
  files::write_atomically(folder / "kubefront.1", man_page, 0644);
  files::write_atomically(folder / "kubefront.bash", manual::bash_completion(commands), 0644);
  files::write_atomically(folder / "_kubefront", manual::zsh_completion(commands), 0644);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
