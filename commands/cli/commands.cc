#include "commands/cli/commands.h"

#include "commands/cli/cluster_option.h"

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
      with_cluster_option(run_command(), "--config"),
      route_command(),
      with_cluster_option(check_command(), "--config"),
      with_choice_of_instance(reload_command()),
      with_choice_of_instance(doctor_command()),
      with_choice_of_instance(status_command(), show_status_of_all),
      with_choice_of_instance(top_command()),
      with_choice_of_instance(block_command()),
      with_choice_of_instance(throttle_command()),
      with_choice_of_instance(unblock_command()),
      with_choice_of_instance(unthrottle_command()),
      with_choice_of_instance(rules_command()),
      with_choice_of_instance(drain_command()),
      with_choice_of_instance(undrain_command()),
      adopt_command(),
      certs,
      certs_sign_command(),
      certs_retire_command(),
      certs_issue_command(),
      with_cluster_option(certs_renew_command(), "--pki"),
      with_cluster_option(certs_inspect_command(), "TARGET"),
      with_choice_of_instance(certs_clients_command()),
      certs_sans_command(),
      with_cluster_option(certs_accept_command(), "--pki"),
      with_cluster_option(certs_install_command(), "--pki"),
  };
}

}  // namespace kubefront::cli
