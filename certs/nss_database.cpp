#include "certs/client_stores.hpp"

#include <cert.h>
#include <certdb.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <nss.h>
#include <pk11pub.h>
#include <unistd.h>

#include <string>

#include "base/crypto.hpp"
#include "certs/x509.hpp"

// The function of that name in the loaded library, with the type that its header gives it.
#define LOADED(name) reinterpret_cast<decltype(&(name))>(dlsym(library(), #name))

namespace outgate {
namespace {

constexpr const char* kLibrary = "libnss3.so";

void* library() {
  static void* const handle = dlopen(kLibrary, RTLD_LAZY | RTLD_LOCAL);
  return handle;
}

bool import_trusted(PK11SlotInfo* slot, std::string der) {
  if (LOADED(PK11_NeedUserInit)(slot) == PR_TRUE && LOADED(PK11_InitPin)(slot, nullptr, "") != SECSuccess)
    return false;
  SECItem item{siDERCertBuffer, reinterpret_cast<unsigned char*>(der.data()),
               static_cast<unsigned>(der.size())};
  CERTCertDBHandle* database = LOADED(CERT_GetDefaultCertDB)();
  CERTCertificate* certificate = LOADED(CERT_NewTempCertificate)(database, &item, nullptr, PR_FALSE, PR_TRUE);
  if (certificate == nullptr) return false;

  const std::string nickname = "Outgate " + sha256_hex(der).substr(0, 12);
  CERTCertTrust trust{.sslFlags = CERTDB_VALID_CA | CERTDB_TRUSTED_CA};
  const bool imported = LOADED(PK11_ImportCert)(slot, certificate, CK_INVALID_HANDLE, nickname.c_str(),
                                                PR_FALSE) == SECSuccess &&
                        LOADED(CERT_ChangeCertTrust)(database, certificate, &trust) == SECSuccess;
  LOADED(CERT_DestroyCertificate)(certificate);
  return imported;
}

bool try_to_add(const std::filesystem::path& folder, std::string_view ca_pem) {
  const std::string location = "sql:" + folder.string();
  if (LOADED(NSS_Initialize)(location.c_str(), "", "", "secmod.db",
                             NSS_INIT_NOROOTINIT | NSS_INIT_OPTIMIZESPACE) != SECSuccess) {
    return false;
  }
  PK11SlotInfo* slot = LOADED(PK11_GetInternalKeySlot)();
  const bool imported = slot != nullptr && import_trusted(slot, to_der(ca_pem));
  if (slot != nullptr) LOADED(PK11_FreeSlot)(slot);
  LOADED(NSS_Shutdown)();
  return imported;
}

}  // namespace

// Finding that it is missing is quick, and loading it is not.
bool has_nss() {
  Dl_info c_library{};
  std::error_code error;
  return (dladdr(reinterpret_cast<void*>(&gnu_get_libc_version), &c_library) != 0 &&
          std::filesystem::exists(std::filesystem::path(c_library.dli_fname).replace_filename(kLibrary),
                                  error)) ||
         library() != nullptr;
}

void add_to_nss_database(const std::filesystem::path& folder, std::string_view ca_pem) {
  if (library() == nullptr || try_to_add(folder, ca_pem)) return;
  for (const char* name : kNssFiles) unlink((folder / name).c_str());
  try_to_add(folder, ca_pem);
}

}  // namespace outgate
