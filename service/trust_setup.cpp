#include "service/trust_setup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/token_shape.hpp"
#include "certs/roots.hpp"
#include "certs/trust_stores.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxDatabaseSize = 16 * kMiB;

// The user's options stay, and come first: of two settings of a property, the JVM takes the last.
std::string java_options(const std::string& store, const Vault& vault) {
  std::string own = environment_value("JAVA_TOOL_OPTIONS");
  if (vault.is_revealed_by(own)) own = vault.mask(own);
  if (own == kMasked) own.clear();
  const std::string options = fmt::format(
      R"({} -Djavax.net.ssl.trustStore="{}" -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword={})",
      own, store, kJavaStorePassword);
  return std::string(trim(options));
}

// Chromium uses the older place if it exists. Only its newer versions know the other.
fs::path nss_folder(const fs::path& home) {
  const fs::path data = environment_value("XDG_DATA_HOME");
  const fs::path older = home / ".pki/nssdb";
  const fs::path newer = (data.is_absolute() ? data : home / ".local/share") / "pki/nssdb";
  std::error_code error;
  return !fs::is_directory(older, error) && fs::is_directory(newer, error) ? newer : older;
}

}  // namespace

TrustSetup::TrustSetup(MountPlan& plan, const std::string& host_roots, const std::string& ca_pem,
                       const Vault& vault) {
  const std::string bundle = host_roots + ca_pem;
  const std::string bundle_path = plan.provide("bundle.pem", bundle, system_bundle_paths());
  for (const std::string_view name : trust_variables())
    variables_.push_back(fmt::format("{}={}", name, bundle_path));
  // Needed only to override the user's own. Yarn 3 and Yarn 4 each stop at the other's name.
  for (const char* name : {"YARN_CA_FILE_PATH", "YARN_HTTPS_CA_FILE_PATH", "MAMBA_SSL_VERIFY"}) {
    if (!environment_value(name).empty()) variables_.push_back(fmt::format("{}={}", name, bundle_path));
  }
  const std::string store =
      plan.provide("truststore.jks", make_java_store(bundle),
                   {"/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted/java/cacerts"});
  variables_.push_back("JAVA_TOOL_OPTIONS=" + java_options(store, vault));
  if (!plan.covers_nothing) add_nss_database(plan, ca_pem);
}

void TrustSetup::add_nss_database(MountPlan& plan, const std::string& ca_pem) {
  const fs::path home = environment_value("HOME");
  if (!home.is_absolute() || !has_nss()) return;
  const fs::path folder = nss_folder(home);
  for (const fs::path& path : {folder.parent_path(), folder}) {
    if (mkdir(path.c_str(), 0700) == 0) made_.insert(made_.begin(), path);
  }
  in_use_ = Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!in_use_) return;
  flock(in_use_.get(), LOCK_SH | LOCK_NB);

  // The sandbox gets a copy of the user's database; or a new one, if that has a password or is damaged.
  MountPlan::Scratch scratch{folder};
  for (const char* name : {"cert9.db", "key4.db"}) {
    const fs::path path = folder / name;
    std::error_code error;
    if (!fs::is_regular_file(fs::symlink_status(path, error)) ||
        fs::file_size(path, error) > kMaxDatabaseSize)
      continue;
    scratch.files.push_back({name, read_file_if_present(path, kMaxDatabaseSize).value_or("")});
  }
  scratch.finish = [folder, ca_pem] {
    if (add_to_nss_database(folder, ca_pem)) return;
    for (const char* name : {"cert9.db", "key4.db"}) unlink((folder / name).c_str());
    add_to_nss_database(folder, ca_pem);
  };
  plan.scratch.push_back(std::move(scratch));
}

TrustSetup::~TrustSetup() {
  if (in_use_ && flock(in_use_.get(), LOCK_EX | LOCK_NB) != 0) return;
  for (const fs::path& path : made_) rmdir(path.c_str());
}

}  // namespace outgate
