#include <fmt/format.h>

#include "certs/authority.h"
#include "certs/instance_name.h"
#include "commands/cli/certs_options.h"
#include "commands/cli/commands.h"
#include "commands/cli/setup_options.h"
#include "commands/setup/join_file.h"
#include "commands/setup/survey.h"
#include "commands/signer/signer.h"
#include "commands/signer/signer_api.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "proxy/client/kubeconfig.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;
using Site = certs::RenewalRecord::Site;

constexpr const char* kTimer = "kubefront-sign.timer";

std::vector<std::string> addresses_in(const Arguments& arguments, const std::string& option) {
  std::vector<std::string> addresses;
  for (const std::string& value : arguments.values(option)) {
    try {
      for (const std::string& item : files::split_list(value, ","))
        certs::add_unique(addresses, {certs::parse_endpoint(item)});
    } catch (const Error& error) {
      throw Error(option + ": " + error.what());
    }
  }
  return addresses;
}

std::string parse_metrics(const std::string& text) {
  const files::HostPort address = files::parse_host_port(text, 9444);
  if (!address.is_ip()) throw Error("give an IP address of the instances, such as 0.0.0.0:9444");
  return address.to_string();
}

class Init {
 public:
  explicit Init(const Arguments& arguments)
      : arguments_(arguments),
        target_(target_of(arguments)),
        out_(arguments.value("--out")),
        kubeadm_(read_names(arguments)),
        backends_(addresses_in(arguments, "--backend")),
        asked_{.peers = addresses_in(arguments, "--peer"),
               .virtual_ip = arguments.parse("--virtual-ip", certs::parse_address).value_or(""),
               .metrics = arguments.parse("--metrics", parse_metrics).value_or("")},
        local_(target_, true) {}

  void run() {
    certs::Order typed;
    apply_signing_options(arguments_, typed);  // so that a mistake stops us before any change
    if (!out_.empty() && out_ != "-" && tls::is_present(out_) && !setup::JoinFile::is_one(out_))
      throw Error(
          fmt::format("{} exists, and is no join file; give --out another name", out_.string()));
    const bool is_new = local_.state.ca_flags.empty();
    find_cas(typed.key_type);
    signer::Signer signer(local_.state, cas_);
    find_cluster(signer, typed);
    record(signer);
    if (signer.api() != nullptr) {
      signer.publish();
      signer::grant_rights(*signer.api());
    }
    local_.save();
    if (is_new) changes_.made.emplace_back("Made this node a signer");
    if (target_.runs_services) setup::bring_up(kTimer, "", changes_);
    if (!target_.runs_services)
      changes_.left.push_back(fmt::format(
          "Run `systemctl enable --now {}`, or `kubefront certs sign` every 30 s.", kTimer));
    if (!out_.empty()) write_join_file(signer.order());
    if (!api_problem_.empty()) {
      changes_.left.push_back(
          fmt::format("If there is no cluster yet, run `kubeadm init` with the "
                      "controlPlaneEndpoint {}. Otherwise check --backend, "
                      "since {}.",
                      local_.state.record.site.endpoint, api_problem_));
    }
    const certs::RenewalRecord& record = local_.state.record;
    print_changes(arguments_, changes_,
                  {{"endpoint", record.site.endpoint},
                   {"backends", local_.state.apiservers},
                   {"names", record.terms.sans}},
                  out_ == "-" ? stderr : stdout);
  }

 private:
  fs::path kubeadm_pki() const {
    const auto flag = local_.state.ca_flags.find("--kubeadm-pki");
    return flag != local_.state.ca_flags.end() ? target_.root / flag->second : fs::path();
  }

  void find_cas(const std::string& key_type) {
    std::map<std::string, std::string>& flags = local_.state.ca_flags;
    const auto keep = [&](const std::string& flag, const fs::path& path) {
      const fs::path whole = absolute(path).lexically_normal();
      const fs::path inside = whole.lexically_relative(target_.root);
      flags[flag] = target_.is_image() && !inside.native().starts_with("..") ? inside : whole;
    };
    for (const Option& option : ca_options()) {
      if (arguments_.has(option.name)) keep(option.name, arguments_.value(option.name));
    }
    if (!flags.contains("--kubeadm-pki") &&
        (!flags.contains("--ca") || !flags.contains("--front-proxy-ca")))
      keep("--kubeadm-pki", target_ / kubeadm_.certificates_dir);

    // A node with no CA at all is the first of a cluster that is yet to come.
    std::error_code absent;
    const bool has_endpoint = !kubeadm_.names.endpoints.empty() || !asked_.virtual_ip.empty();
    const bool is_first = flags.size() == 1 && (is_empty(kubeadm_pki(), absent) || absent) &&
                          has_endpoint && !arguments_.has("--kubeconfig") &&
                          local_.state.own_cas.empty();
    if (!kubeadm_pki().empty() && (is_first || arguments_.has("--create-ca"))) {
      for (const fs::path& file : certs::create_authorities(kubeadm_pki(), key_type))
        changes_.made.push_back(
            fmt::format("Created {} and its key, which `kubeadm init` will use", file.string()));
    }
    cas_ = local_.read_cas();
  }

  void find_cluster(signer::Signer& signer, const certs::Order& typed) {
    std::vector<std::string>& apiservers = local_.state.apiservers;
    const std::vector<std::string> before = apiservers;
    if (const auto login = arguments_.parse("--kubeconfig", [](const std::string& path) {
          return client::load_kubeconfig(path, {}, client::Plugins::kRun);
        })) {
      facts_ = setup::ask_cluster({*login});
      apiservers =
          facts_.apiservers.empty() ? std::vector{login->address.to_string()} : facts_.apiservers;
    }
    if (!backends_.empty()) apiservers = backends_;
    if (apiservers.empty()) apiservers = setup::local_apiservers(target_, kubeadm_);
    if (apiservers.empty())
      throw UsageError("no apiserver can be found from here; name each with --backend HOST:PORT");
    try {
      signer.connect(arguments_.has("--front-proxy-name") ? typed.front_proxy_name : "");
      facts_ = setup::ask_cluster(*signer.api());
      if (backends_.empty() && !facts_.apiservers.empty()) {
        const std::string nearest = signer.api()->server.address.to_string();
        apiservers = facts_.apiservers;
        std::stable_partition(apiservers.begin(), apiservers.end(),
                              [&](const std::string& each) { return each == nearest; });
      }
    } catch (const Error& error) {
      api_problem_ = error.what();
    }
    if (apiservers != before)
      changes_.made.push_back(fmt::format("The apiservers are {}", fmt::join(apiservers, ", ")));
  }

  Site site(const Site& recorded) const {
    Site site = arguments_.has("--force") ? Site{recorded.endpoint} : recorded;
    certs::add_unique(site.peers, asked_.peers);
    if (!asked_.virtual_ip.empty()) site.virtual_ip = asked_.virtual_ip;
    if (!asked_.metrics.empty()) site.metrics = asked_.metrics;
    if (site.metrics.empty() && !site.virtual_ip.empty()) site.metrics = "127.0.0.1:9444";
    if (!kubeadm_.names.endpoints.empty()) site.endpoint = kubeadm_.names.endpoints.front();
    const bool is_an_apiserver = std::ranges::count(local_.state.apiservers, facts_.endpoint) > 0;
    if (site.endpoint.empty() && !is_an_apiserver) site.endpoint = facts_.endpoint;
    if (site.endpoint.empty() && !site.virtual_ip.empty())
      site.endpoint = certs::parse_endpoint(site.virtual_ip);
    if (!site.endpoint.empty()) return site;
    throw UsageError(
        "--endpoint is required: the HOST:PORT that clients will dial" +
        (api_problem_.empty() ? "" : ". The cluster could not be asked: " + api_problem_));
  }

  void record(signer::Signer& signer) {
    const certs::RenewalRecord before = local_.state.record;
    const bool has_record = !before.terms.sans.empty();
    const Site next = site(before.site);
    certs::ClusterNames names = kubeadm_.names;
    names.endpoints.push_back(next.endpoint);
    if (!next.virtual_ip.empty()) names.extra.push_back(next.virtual_ip);
    if (!facts_.service_ip.empty())
      names.service_addresses.push_back(certs::parse_address(facts_.service_ip));

    certs::Order order =
        has_record ? signer.order() : certs::Order{.front_proxy_name = cas_.front_proxy_name};
    apply_signing_options(arguments_, order);
    if (has_record && !arguments_.has("--force")) {
      certs::add_unique(order.sans, certs::stated_sans(names));
    } else {
      if (!has_record)
        certs::add_unique(names.extra, setup::names_in_use(kubeadm_pki(), next.endpoint));
      order.sans = complete_sans(names, cas_);
    }
    signer.record(order, next);
    const bool has_new_cas = signer.note_own_cas();
    describe(before, has_new_cas);
    if (order.front_proxy_name != cas_.front_proxy_name &&
        order.front_proxy_name != before.terms.front_proxy_name && !api_problem_.empty()) {
      changes_.left.push_back(
          fmt::format("Start every apiserver with --requestheader-allowed-names={},{}.",
                      cas_.front_proxy_name, order.front_proxy_name));
    }
  }

  void describe(const certs::RenewalRecord& before, bool has_new_cas) {
    const certs::RenewalRecord& now = local_.state.record;
    if (now.terms.sans != before.terms.sans)
      changes_.made.push_back(
          fmt::format("The instances will serve {}", fmt::join(now.terms.sans, ", ")));
    if (now.site != before.site)
      changes_.made.push_back("Recorded the settings for the endpoint " + now.site.endpoint);
    if (before.terms.sans.empty()) return;
    if (now.terms.lifetime != before.terms.lifetime ||
        now.terms.key_type != before.terms.key_type || has_new_cas) {
      changes_.made.emplace_back(
          "Recorded other terms for the certificates, so every instance will renew");
    }
    if (now.terms.front_proxy_name != before.terms.front_proxy_name) {
      changes_.made.push_back("Recorded the front-proxy name " + now.terms.front_proxy_name);
      changes_.left.emplace_back(
          "An instance keeps its front-proxy name, and is a peer only of those with the same. Run "
          "`kubefront join --force` on each that has joined, with a new join file.");
    }
  }

  void write_join_file(certs::Order order) {
    order.lifetime = setup::JoinFile::kLifetime;
    order.label = certs::kJoinLabel;
    const setup::JoinFile file{local_.state.record.site, local_.state.apiservers,
                               certs::issue_set(order, cas_)};
    out_ == "-" ? fmt::print("{}", file.to_text())
                : files::write_atomically(out_, file.to_text(), 0600);
    const std::string name = out_ == "-" ? "-" : out_.filename().string();
    if (out_ != "-")
      changes_.made.push_back(fmt::format("Wrote {}, which is a secret until {}", out_.string(),
                                          tls::format_time(file.not_after())));
    changes_.left.push_back(
        fmt::format("Within a day, run `kubefront join {}` on each host that is to serve {}.", name,
                    file.site.endpoint));
  }

  const Arguments& arguments_;
  const setup::Target target_;
  const fs::path out_;
  const certs::KubeadmConfig kubeadm_;
  const std::vector<std::string> backends_;
  const Site asked_;
  LocalSigner local_;
  certs::CaSource cas_;
  setup::ClusterFacts facts_;
  std::string api_problem_;
  setup::Changes changes_;
};

}  // namespace

Command init_command() {
  return {.name = "init",
          .summary = "Prepare a cluster for kubefront, on a control-plane node",
          .description =
              "Finds the CAs, or makes them before `kubeadm init`, and finds the apiservers.\n"
              "Turns on the signer that renews the instances' certificates, and writes the file\n"
              "for `kubefront join`. That holds no CA key, and lasts a day. Repeat it for a new\n"
              "file, to add a name, or on another node to add a signer.",
          .examples = {"kubefront init --endpoint api.example.com:6443 --out join.yaml",
                       "kubefront init --virtual-ip 10.0.0.10 --out join.yaml",
                       "kubefront init --out - | ssh lb3 sudo kubefront join -"},
          .options = join_options(
              {{{"--out", "FILE", "The join file to write; - for stdout"},
                {"--virtual-ip", "IP", "Have `join` set up keepalived for this address"},
                {.name = "--backend",
                 .value_name = "HOST:PORT",
                 .help = "An apiserver (default: those that are found)",
                 .repeatable = true},
                {"--kubeconfig", "FILE", "Find the apiservers with this"},
                {.name = "--peer",
                 .value_name = "HOST:PORT",
                 .help = "An instance to expect even while the API is down",
                 .repeatable = true},
                {"--metrics", "IP:PORT",
                 "Where instances serve /metrics and /readyz, such as 0.0.0.0:9444"}},
               name_options(),
               ca_options(),
               signing_options(),
               {{"--create-ca", "", "Make a CA that is missing (default: if there is none at all)"},
                {"--force", "", "Keep no name, peer or address from earlier runs"},
                no_service_option(),
                root_option(),
                output_option()}}),
          .run = [](const Arguments& arguments) {
            Init(arguments).run();
            return kExitSuccess;
          }};
}

}  // namespace kubefront::cli
