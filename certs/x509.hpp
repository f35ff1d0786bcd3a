// Owning handles for OpenSSL's certificate objects, and PEM.
#pragma once

#include <openssl/x509.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/handle.hpp"

namespace outgate {

using Certificate = Handle<X509, X509_free>;
using Key = Handle<EVP_PKEY, EVP_PKEY_free>;

// Each `CERTIFICATE` block of a PEM text, undecoded. Everything else, such as a private key, is left out.
std::vector<std::string_view> certificate_blocks(std::string_view pem);

// Null if the text holds none. An encrypted key counts as none.
Certificate parse_certificate(std::string_view pem);
Key parse_key(std::string_view pem);

// The bytes of one such block; empty if it is damaged.
std::string to_der(std::string_view block);
std::string to_pem(const X509& certificate);

// A key's public half, in DER. The second gives null if the bytes hold none.
std::string public_key_bytes(const EVP_PKEY& key);
Key parse_public_key(std::string_view bytes);

}  // namespace outgate
