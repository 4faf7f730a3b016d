#include "commands/cli/commands.h"

namespace kubefront::cli {

std::vector<Command> all_commands() {
  const Command certs = {
      .name = "certs",
      .summary = "Issue, renew and inspect certificates",
      .examples = {"kubefront certs issue --endpoint api.example.com:6443 --out ./pki"},
  };
  return {
      init_command(),
      join_command(),
      run_command(),
      check_command(),
      reload_command(),
      doctor_command(),
      status_command(),
      top_command(),
      block_command(),
      throttle_command(),
      unblock_command(),
      unthrottle_command(),
      rules_command(),
      drain_command(),
      undrain_command(),
      adopt_command(),
      certs,
      certs_sign_command(),
      certs_retire_command(),
      certs_issue_command(),
      certs_renew_command(),
      certs_inspect_command(),
      certs_clients_command(),
      certs_sans_command(),
      certs_accept_command(),
      certs_install_command(),
  };
}

}  // namespace kubefront::cli
