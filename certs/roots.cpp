#include "certs/roots.hpp"

#include <array>
#include <deque>
#include <filesystem>
#include <unordered_set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "certs/x509.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxBundleSize = 16 * kMiB;

class Bundle {
 public:
  void add_file(const std::string& path) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    if (error || !std::filesystem::is_regular_file(real, error) || !files_.insert(real).second) return;
    const std::string& pem = texts_.emplace_back(read_file_if_present(real, kMaxBundleSize).value_or(""));
    if (text_.empty()) text_.reserve(pem.size());
    for (const std::string_view block : certificate_blocks(pem)) {
      if (blocks_.emplace(block).second) text_.append(block).append("\n");
    }
  }

  void add_folder(std::string_view path) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) add_file(entry.path());
  }

  std::string take() { return std::move(text_); }

 private:
  std::unordered_set<std::string> files_;
  std::deque<std::string> texts_;
  std::unordered_set<std::string_view> blocks_;
  std::string text_;
};

}  // namespace

std::span<const std::string_view> trust_variables() {
  static constexpr auto names = std::to_array<std::string_view>(
      {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
       "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "DENO_CERT", "CARGO_HTTP_CAINFO", "BUNDLE_SSL_CA_CERT",
       "AWS_CA_BUNDLE", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "CONDA_SSL_VERIFY",
       "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "CODEX_CA_CERTIFICATE", "NIX_SSL_CERT_FILE"});
  return names;
}

std::vector<std::string> system_bundle_paths() {
  std::vector<std::string> paths = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                    "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
  std::erase_if(paths, [](const std::string& path) {
    std::error_code error;
    return !std::filesystem::is_regular_file(path, error);
  });
  return paths;
}

std::string read_host_roots() {
  Bundle bundle;
  for (const std::string& path : system_bundle_paths()) bundle.add_file(path);
  for (const std::string_view name : trust_variables()) {
    if (const std::string path = environment_value(std::string(name)); !path.empty()) bundle.add_file(path);
  }
  const std::string folders = environment_value("SSL_CERT_DIR");
  for (const std::string_view folder : split_words(folders, ":")) bundle.add_folder(folder);
  return bundle.take();
}

std::string read_extra_roots(const std::string& path) {
  const std::string pem = read_file(path, kMaxBundleSize);
  std::string text;
  for (const std::string_view block : certificate_blocks(pem)) {
    if (!parse_certificate(block)) fail("{} holds a damaged certificate", path);
    text.append(block).append("\n");
  }
  if (text.empty()) {
    fail("{} holds no PEM certificate; convert a DER file with `openssl x509 -inform der`", path);
  }
  return text;
}

}  // namespace outgate
