#include <fmt/format.h>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "commands/cli/table.h"

namespace kubefront::cli {
namespace {

int list_clients(const Arguments& arguments) {
  const ClientCertificateList list = AdminClient(arguments).client_certificates();
  warn_of_unanswered(list.instances);
  if (arguments.value("--output") == "json") {
    fmt::print("{}", list.json);
  } else if (list.certificates.empty()) {
    fmt::print("No client has used a certificate lately.\n");
  } else {
    std::vector<Row> rows{{"EXPIRES", "REJECTED", "LAST SEEN", "ADDRESS", "SHA-256", "SUBJECT"}};
    for (const ClientCertificateList::Certificate& seen : list.certificates) {
      rows.push_back({time_left(seen.not_after - list.now), seen.rejected,
                      rough_duration(list.now - seen.last_seen) + " ago", seen.address, seen.sha256,
                      seen.subject});
    }
    fmt::print("{}\n", fmt::join(format_table(std::move(rows)), "\n"));
  }
  return kExitSuccess;
}

}  // namespace

Command certs_clients_command() {
  return {.name = "certs clients",
          .summary = "List the certificates that clients have used lately",
          .description =
              "Lists what a running proxy has seen in the last day, soonest to expire first.\n"
              "Those that no trusted CA vouches for come last. It covers all instances.",
          .examples = {"kubefront certs clients", "kubefront certs clients -o json"},
          .options = join_options({Instance::options(), {output_option()}}),
          .run = list_clients};
}

}  // namespace kubefront::cli
