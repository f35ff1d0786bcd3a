#include "service/trust_setup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"
#include "certs/client_stores.hpp"
#include "certs/roots.hpp"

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
  std::string bundle;
  bundle.reserve(host_roots.size() + ca_pem.size());
  std::string for_java = make_java_store(bundle.append(host_roots).append(ca_pem));
  const std::string bundle_path = plan.provide("bundle.pem", std::move(bundle), system_bundle_paths());
  for (const std::string_view name : trust_variables())
    variables_.push_back(fmt::format("{}={}", name, bundle_path));
  // Needed only to override the user's own. Yarn 3 and Yarn 4 each stop at the other's name.
  for (const char* name : {"YARN_CA_FILE_PATH", "YARN_HTTPS_CA_FILE_PATH", "MAMBA_SSL_VERIFY"}) {
    if (!environment_value(name).empty()) variables_.push_back(fmt::format("{}={}", name, bundle_path));
  }
  const std::string store =
      plan.provide("truststore.jks", std::move(for_java),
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

  // The sandbox gets a copy of the user's database.
  MountPlan::Scratch& scratch = plan.scratch.emplace(MountPlan::Scratch{folder});
  for (const char* name : kNssFiles) {
    const fs::path path = folder / name;
    std::error_code error;
    const bool is_copied = fs::is_regular_file(fs::symlink_status(path, error)) &&
                           fs::file_size(path, error) <= kMaxDatabaseSize;
    scratch.files.push_back(
        {name, is_copied ? read_file_if_present(path, kMaxDatabaseSize).value_or("") : ""});
  }
  scratch.finish = [folder, ca_pem] { add_to_nss_database(folder, ca_pem); };
  scratch.finishing_words = {std::string(kNssFinisher), folder, ca_pem};
}

// NSS cannot open the files themselves while they are leased, so it works on copies.
void finish_nss_database(std::span<const std::string> words) {
  std::string copies = (fs::path(words[0]) / "new-XXXXXX").string();
  if (mkdtemp(copies.data()) == nullptr) fail_errno("cannot create {}", copies);
  const auto leased = [&](size_t index) {
    return static_cast<int>(parse_unsigned(words[2 + index]).value());
  };
  const auto copy = [&](size_t index) { return fs::path(copies) / kNssFiles.at(index); };
  for (size_t i = 0; i < kNssFiles.size(); ++i)
    std::ofstream(copy(i)) << read_all(leased(i), kMaxDatabaseSize, kNssFiles.at(i));
  add_to_nss_database(copies, words[1]);
  for (size_t i = 0; i < kNssFiles.size(); ++i) {
    if (ftruncate(leased(i), 0) != 0 || lseek(leased(i), 0, SEEK_SET) != 0 ||
        !write_all(leased(i), read_file(copy(i), 2 * kMaxDatabaseSize)))
      fail_errno("cannot write {}", kNssFiles.at(i));
  }
  fs::remove_all(copies);
}

TrustSetup::~TrustSetup() {
  if (in_use_ && flock(in_use_.get(), LOCK_EX | LOCK_NB) != 0) return;
  for (const fs::path& path : made_) rmdir(path.c_str());
}

}  // namespace outgate
