// The rules that name a kind of thing instead of a host and paths: `packages`, `service` and `git`.
#include "base/error.hpp"
#include "base/text.hpp"
#include "policy/operations/git.hpp"
#include "policy/operations/service.hpp"
#include "policy/rule.hpp"

namespace outgate {
namespace {

// Where GitHub keeps LFS objects, and checks them.
constexpr std::string_view kGithubStorage =
    "github-cloud.githubusercontent.com github-cloud.s3.amazonaws.com lfs.github.com";

void add_secure_hosts(std::string_view list, std::vector<HostPattern>& hosts) {
  for (const std::string_view host : split_words(list, " "))
    hosts.push_back(HostPattern::parse(fmt::format("https://{}", host), Ports::standard));
}

}  // namespace

void Rule::set_packages(const Ecosystem& ecosystem) {
  packages = std::make_shared<PackageRule>(PackageRule{&ecosystem});
  methods = {"GET"};
}

void Rule::add_public_registries() {
  for (const std::string_view url : split_words(packages->ecosystem->registries, " ")) add_registry(url);
}

void Rule::add_registry(std::string_view text) {
  const Ecosystem& ecosystem = *packages->ecosystem;
  const Url& base = packages->registries.emplace_back(Registry::parse(ecosystem, text)).base;
  add_host(Url{base.destination, ""}.text());
  add_path(base.target + "**");
  check_hosts();
  if (base.text() == cut(ecosystem.registries, " ").before)
    add_secure_hosts(ecosystem.file_hosts, redirects_to);
}

void Rule::set_service(std::string_view name, bool server_fetch) {
  const Service& service = require_service(name);
  if (hosts.empty()) add_secure_hosts(service.hosts, hosts);
  for (const std::string_view list : {service.reads, service.calls, service.sockets}) {
    for (const std::string_view path : split_words(list, " ")) add_path(path);
  }
  methods = {"GET", "POST"};
  websocket = true;
  operation = std::make_shared<Inference>(service, server_fetch);
}

std::shared_ptr<GitAccess> Rule::set_git(std::string_view text) {
  const size_t start = contains(text, "://") ? text.find("://") + 3 : 0;
  const Halves halves = cut(text.substr(start), "/");
  if (contains(halves.before, "@"))
    fail("write HOST/OWNER/REPO with no user; a `git` rule is for HTTPS, and ssh needs a `tunnel`");
  std::string_view repository = trim(halves.after, "/");
  if (repository.ends_with(".git")) repository.remove_suffix(4);
  if (!is_made_of(repository, "/-._~*"))
    fail("`{}` is not a repository; write HOST/OWNER/REPO or HOST/OWNER/*", text);
  add_host(text.substr(0, start + halves.before.size()));
  if (!hosts.front().is_exact()) fail("a `git` rule names one host, which `{}` is not", halves.before);
  for (const char* ending : {"", ".git"})
    add_path(fmt::format("/{}{}/**", repository, repository.ends_with('*') ? "" : ending));
  if (hosts.front().fixed_part() == "github.com") add_secure_hosts(kGithubStorage, redirects_to);
  auto git = std::make_shared<GitAccess>(Glob(lower(repository), '/'));
  operation = git;
  return git;
}

const Service* Rule::service() const {
  return is(Operation::Kind::service) ? &static_cast<const Inference&>(*operation).service : nullptr;
}

}  // namespace outgate
