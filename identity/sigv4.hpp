// AWS Signature Version 4. The sandbox signs with placeholder keys, and Outgate signs the same request again
// with the real ones. The sandbox's signature is not checked: its session is its listener.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/body_filter.hpp"
#include "base/http.hpp"
#include "base/reason.hpp"
#include "session/vault.hpp"

namespace outgate {

// The key and scope of one request's signatures.
struct SigningContext {
  Secret key;
  std::string time;
  std::string scope;

  // Signs the algorithm's name, the time, the scope and `rest`, each on a line.
  std::string sign(std::string_view algorithm, std::string_view rest) const;
};

struct Resigned {
  Refusal refusal;
  std::unique_ptr<BodyFilter> chunks;  // Set if each chunk of the body has a signature of its own.
  Substitutions encodings;  // What a reply must not repeat: with these, the request would work from anywhere.
};

// Whether the signature covers a hash of the body that the head does not give.
bool signature_needs_body(const Request& request);

// `body` is the whole of it, if it is needed.
Resigned sign_again(Request& request, std::string_view body, const Destination& destination,
                    const SecretValue& real);

// The region that a request to S3 is signed for; or else its host's; or else the usual one.
std::string s3_region(const Request& request, const Destination& destination);
// Signs one whatever its client did.
Resigned sign_for_s3(Request& request, std::string_view region, const Destination& destination,
                     const SecretValue& real);

std::unique_ptr<BodyFilter> make_chunk_signer(SigningContext context, std::string first_signature,
                                              bool has_trailer);

}  // namespace outgate
