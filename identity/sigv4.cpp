#include "identity/sigv4.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kSignedChunks = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
constexpr std::string_view kSignedChunksWithTrailer = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";
constexpr std::string_view kUnsigned = "UNSIGNED-PAYLOAD";

// What the client said of its own signature, in the Authorization header or in the query.
struct Claim {
  bool in_query = false;
  std::string algorithm;
  std::string credential;
  std::string signed_headers;
  std::string time;
};

constexpr std::string_view kVersion2 =
    "with Signature Version 2; make the client use version 4, as boto3 does with "
    "Config(signature_version='s3v4')";

Refusal unsupported(std::string_view what) {
  return {Reason::signature_not_supported, fmt::format("Outgate cannot sign {}", what)};
}

std::string parameter(const Request& request, std::string_view name) {
  for (const Parameter& given : split_query(request.query(), "&")) {
    if (given.name == name) return form_decode(given.value);
  }
  return {};
}

Claim read_claim(const Request& request) {
  const Halves header = cut(field_value(request.fields, "Authorization"), " ");
  if (!header.found) {
    return {true, parameter(request, "X-Amz-Algorithm"), parameter(request, "X-Amz-Credential"),
            parameter(request, "X-Amz-SignedHeaders"), parameter(request, "X-Amz-Date")};
  }
  const auto part = [&](std::string_view name) {
    return std::string(trim(cut(cut(header.after, name).after, ",").before));
  };
  return {false, std::string(header.before), part("Credential="), part("SignedHeaders="),
          std::string(field_value(request.fields, "X-Amz-Date"))};
}

// `DATE/REGION/SERVICE/aws4_request`
bool is_scope(std::span<const std::string_view> parts) {
  const auto is_plain = [](std::string_view part) {
    return !part.empty() && part.size() < 64 && percent_encode(part) == part;
  };
  return parts.size() == 4 && parts.back() == "aws4_request" && std::ranges::all_of(parts, is_plain);
}

bool is_s3(std::string_view service) {
  return service == "s3" || service == "s3express" || service == "s3-outposts" ||
         service == "s3-object-lambda";
}

std::string canonical_query(const Request& request) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const Parameter& given : split_query(request.query(), "&")) {
    pairs.emplace_back(percent_encode(form_decode(given.name)), percent_encode(form_decode(given.value)));
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

// Those that the client signed and that will arrive, and always the host, so that the signature is good
// nowhere else.
std::map<std::string, std::string> headers_to_sign(const Request& request, const Claim& claim,
                                                   const Destination& destination) {
  const std::vector<std::string_view> wanted = split(claim.signed_headers, ";");
  std::map<std::string, std::string> headers = {{"host", destination.authority()}};
  if (request.framing.length && is_one_of("content-length", wanted))
    headers["content-length"] = std::to_string(*request.framing.length);
  for (const Field& field : request.fields) {
    const std::string name = lower(field.name);
    // Accept-Encoding may yet be narrowed for scrubbing.
    if (name == "accept-encoding" ||
        (!is_one_of(name, wanted) && (claim.in_query || !name.starts_with("x-amz-"))))
      continue;
    const std::vector<std::string_view> words = split_words(field.value, " \t");
    const auto [entry, is_new] = headers.try_emplace(name);
    entry->second.append(is_new ? "" : ",")
        .append(join(std::vector<std::string>(words.begin(), words.end()), " "));
  }
  return headers;
}

void remove_own_parameters(Request& request) {
  std::string target = std::string(request.path()) + '?';
  for (const std::string_view pair : split_words(request.query(), "&")) {
    const std::string name = lower(form_decode(cut(pair, "=").before));
    if (name != "x-amz-credential" && name != "x-amz-signature" && name != "x-amz-signedheaders")
      target.append(pair).append("&");
  }
  request.target = std::move(target);
}

Refusal check(const Claim& claim, std::string_view payload, const Request& request) {
  if (claim.algorithm.empty()) {
    return unsupported(request.method == "POST" && request.framing.has_body ? "a POST form; upload with PUT"
                                                                            : kVersion2);
  }
  if (claim.algorithm != kAlgorithm)
    return unsupported(claim.algorithm == "AWS" ? std::string(kVersion2)
                                                : "with " + printable(claim.algorithm, 40));
  const bool known_stream = payload == "STREAMING-UNSIGNED-PAYLOAD-TRAILER" || payload == kSignedChunks ||
                            payload == kSignedChunksWithTrailer;
  if (payload.starts_with("STREAMING-") && !known_stream) return unsupported(printable(payload, 60));
  if (!claim.in_query && contains_ignoring_case(request.query(), "X-Amz-Credential="))
    return unsupported("a request that is signed twice");
  if (claim.time.size() != 16 || percent_encode(claim.time) != claim.time ||
      !is_scope(split(cut(claim.credential, "/").after, "/"))) {
    return unsupported("a request without a valid X-Amz-Date and scope");
  }
  return {};
}

}  // namespace

std::string SigningContext::sign(std::string_view algorithm, std::string_view rest) const {
  return to_hex(hmac_sha256(key.expose(), fmt::format("{}\n{}\n{}\n{}", algorithm, time, scope, rest)));
}

bool signature_needs_body(const Request& request) {
  if (!request.framing.has_body || !field_value(request.fields, "X-Amz-Content-Sha256").empty()) return false;
  const Claim claim = read_claim(request);
  return claim.algorithm == kAlgorithm && !(claim.in_query && contains(claim.credential, "/s3/"));
}

std::string s3_region(const Request& request, const Destination& destination) {
  const std::string credential = read_claim(request).credential;
  const std::vector<std::string_view> scope = split(cut(credential, "/").after, "/");
  const std::vector<std::string_view> labels = split(destination.host.text(), ".");
  const std::string_view label =
      destination.host.text().ends_with(".amazonaws.com") ? labels[labels.size() - 3] : "s3";
  return std::string(is_scope(scope) ? scope[1] : label != "s3" ? label : "us-east-1");
}

Resigned sign_for_s3(Request& request, std::string_view region, const Destination& destination,
                     const SecretValue& real) {
  std::string target(request.path());
  for (const std::string_view pair : split_words(request.query(), "&")) {
    if (!is_word_of(
            lower(form_decode(cut(pair, "=").before)),
            "x-amz-algorithm x-amz-credential x-amz-date x-amz-expires x-amz-signedheaders x-amz-signature "
            "x-amz-security-token awsaccesskeyid signature expires"))
      target.append(contains(target, "?") ? "&" : "?").append(pair);
  }
  request.target = std::move(target);
  std::string time = rfc3339(wall_now()).substr(0, 19) + 'Z';
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  remove_field(request.fields, "X-Amz-Date");
  request.fields.push_back({"X-Amz-Date", time});
  if (field_value(request.fields, "X-Amz-Content-Sha256").empty())
    request.fields.push_back({"X-Amz-Content-Sha256", std::string(kUnsigned)});
  request.fields.push_back(
      {"Authorization", fmt::format("{} Credential=-/{}/{}/s3/aws4_request, SignedHeaders=content-md5",
                                    kAlgorithm, time.substr(0, 8), region)});
  return sign_again(request, "", destination, real);
}

Resigned sign_again(Request& request, std::string_view body, const Destination& destination,
                    const SecretValue& real) {
  const Claim claim = read_claim(request);
  std::string payload(field_value(request.fields, "X-Amz-Content-Sha256"));
  if (Refusal refusal = check(claim, payload, request)) return {std::move(refusal)};

  SigningContext context{Secret("AWS4" + std::string(real.secret.expose())), claim.time,
                         std::string(cut(claim.credential, "/").after)};
  const std::vector<std::string_view> scope = split(context.scope, "/");
  for (const std::string_view part : scope) context.key = Secret(hmac_sha256(context.key.expose(), part));
  const bool for_s3 = is_s3(scope[2]);
  if (payload.empty()) payload = claim.in_query && for_s3 ? std::string(kUnsigned) : sha256_hex(body);

  const std::string_view token = real.session_token.expose();
  remove_field(request.fields, "Authorization");
  remove_field(request.fields, "X-Amz-Security-Token");
  if (!token.empty() && !claim.in_query)
    request.fields.push_back({"X-Amz-Security-Token", std::string(token)});
  std::string names;
  std::string lines;
  for (const auto& [name, value] : headers_to_sign(request, claim, destination)) {
    names.append(names.empty() ? "" : ";").append(name);
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string credential = real.key_id + '/' + context.scope;
  if (claim.in_query) {
    remove_own_parameters(request);
    request.target += fmt::format("X-Amz-Credential={}&X-Amz-SignedHeaders={}", percent_encode(credential),
                                  percent_encode(names));
    if (!token.empty()) request.target += "&X-Amz-Security-Token=" + percent_encode(token);
  }

  // S3 signs the path as it stands. The other services tidy it, and encode it a second time.
  const std::string path = for_s3 ? percent_encode(percent_decode(request.path()), "/")
                                  : percent_encode(tidy_path(request.path()), "/");
  const std::string signature =
      context.sign(kAlgorithm, sha256_hex(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path,
                                                      canonical_query(request), lines, names, payload)));
  if (claim.in_query) {
    request.target += "&X-Amz-Signature=" + signature;
  } else {
    request.fields.push_back({"Authorization", fmt::format("{} Credential={}, SignedHeaders={}, Signature={}",
                                                           kAlgorithm, credential, names, signature)});
  }
  Resigned resigned;
  for (const std::string& hidden : {signature, percent_encode(token)}) {
    resigned.encodings.push_back({Secret(hidden), std::string(hidden.size(), '0')});
  }
  if (payload.starts_with(kSignedChunks))
    resigned.chunks = make_chunk_signer(std::move(context), signature, payload != kSignedChunks);
  return resigned;
}

}  // namespace outgate
