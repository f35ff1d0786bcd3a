#include "identity/login_file.hpp"

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json_writer.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"
#include "policy/body.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr size_t kMaxSize = 4 * kMiB;
constexpr double kLastSecond = 7'258'118'400;  // Of 2199, well within a WallTime.
constexpr std::string_view kWithheld = "outgate_withheld";

std::optional<WallTime> time_at(std::optional<double> seconds) {
  if (!seconds) return std::nullopt;
  const std::chrono::duration<double> since(std::clamp(*seconds, 0.0, kLastSecond));
  return WallTime(std::chrono::duration_cast<WallTime::duration>(since));
}

Json claims_of(std::string_view token) {
  const std::vector<std::string_view> parts = split(token, ".");
  const Json claims = parts.size() == 3 ? Json::parse(base64_decode(parts[1]).value_or("")) : Json();
  return claims.is_object() ? claims : Json();
}

// Clients read a JWT's claims, such as the account's id. This has them, never expires, and proves nothing.
std::string unsigned_copy(std::string_view token) {
  Json claims = claims_of(token);
  if (!claims) return "";
  claims.put("/exp", "4102444800");
  return fmt::format("{}.{}.{}", base64url_encode(R"({"alg":"none","typ":"JWT"})"),
                     base64url_encode(claims.dump()), base64url_encode(random_bytes(24)));
}

bool names_a_secret(std::string_view key) {
  std::string folded;
  fold_key(key, folded);
  std::string_view rest = folded;
  return !take_ending(rest, "token tokens secret password key cookie").empty();
}

Json parse(const fs::path& path) {
  const Secret text(read_file(path, kMaxSize));
  Json document = Json::parse(without_bom(text.expose()));
  if (!document.is_object()) fail("{} is damaged: it is not a JSON object", path.string());
  return document;
}

}  // namespace

std::optional<WallTime> expiry_of(std::string_view token) {
  return time_at(claims_of(token)["exp"].number());
}

SecretValue Tokens::value() const {
  SecretValue value{access};
  value.add_fragment(refresh.expose());
  value.add_fragment(id.expose());
  return value;
}

fs::path LoginFile::path_of(const RenewalSpec& spec) {
  for (const std::string& text : spec.login.files) {
    if (const std::optional<std::string> path = expand_path(text)) return folder_of(spec.named_in) / *path;
  }
  fail("the login's file is {}, and a variable in that is not set", spec.login.files.back());
}

bool LoginFile::is_present(const RenewalSpec& spec) {
  try {
    const fs::path path = path_of(spec);
    if (std::error_code error; !fs::exists(path, error)) return false;
    const Json document = Json::parse(without_bom(read_small_file(path, kMaxSize).value_or("")));
    return !document || document.at(spec.login.refresh).is_string();
  } catch (const Error&) {
    return false;
  }
}

LoginFile::LoginFile(const RenewalSpec& spec) : spec_(&spec.login) {
  const fs::path path = path_of(spec);
  const auto token_at = [&](const std::string& pointer, bool is_required) {
    Secret token(pointer.empty() ? "" : std::string(trim(document_.at(pointer).view())));
    if (!pointer.empty() && is_required &&
        (token.empty() || !std::ranges::all_of(token.expose(), is_visible)))
      fail("{} is damaged or logged out: it has no token at {}", path.string(), pointer);
    return token;
  };
  try {
    if (std::error_code error; !fs::is_regular_file(path, error))
      fail("there is no login at {}", path.string());
    document_ = parse(path);
    tokens_ = {token_at(spec_->access, true), token_at(spec_->refresh, true), token_at(spec_->id, false)};
  } catch (const Error& error) {
    fail("{}; {}", error.what(), spec_->how_to_log_in);
  }
  if (!spec_->expires_ms.empty() && document_.at(spec_->expires_ms).number()) {
    tokens_.expires = time_at(*document_.at(spec_->expires_ms).number() / 1000);
  } else if (!spec_->expires.empty()) {
    const Json expires = document_.at(spec_->expires);
    tokens_.expires = expires.is_string() ? parse_rfc3339(expires.view()) : time_at(expires.number());
  }
  if (!tokens_.expires) tokens_.expires = expiry_of(tokens_.access.expose());
  for (const Json& one : spec_->granted.empty() ? std::vector<Json>() : document_.at(spec_->granted).items())
    tokens_.scope += (tokens_.scope.empty() ? "" : " ") + one.text();
}

std::optional<LoginFile> LoginFile::read_if_whole(const RenewalSpec& spec) {
  try {
    return LoginFile(spec);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string LoginFile::placeholder() const { return unsigned_copy(tokens_.access.expose()); }

std::string LoginFile::for_sandbox(const std::string& placeholder) const {
  Json copy = Json::parse(document_.dump());
  copy.keep_members([&](std::string_view key, const Json& /*value*/) {
    return spec_->kept.empty() || is_one_of(key, spec_->kept);
  });
  copy.change_strings([&](std::string_view key, std::string_view text) {
    if (!tokens_.access.empty() && contains(text, tokens_.access.expose()))
      return replace_all(text, tokens_.access.expose(), placeholder);
    if (contains(text, tokens_.refresh.expose())) return refresh_placeholder_for(placeholder);
    if (std::string claims = unsigned_copy(text); !claims.empty()) return claims;
    const bool is_secret =
        !text.empty() && (names_a_secret(key) || is_known_token(text) || tokens_.id.equals(text));
    return std::string(is_secret ? kWithheld : text);
  });
  return copy.dump();
}

Secret LoginFile::with(const Tokens& fresh) const {
  Json copy = Json::parse(document_.dump());
  const auto put = [&](const std::string& pointer, std::string_view text) {
    if (!pointer.empty() && !text.empty()) copy.put(pointer, JsonObject::quote(text));
  };
  put(spec_->access, fresh.access.expose());
  put(spec_->refresh, fresh.refresh.expose());
  put(spec_->id, fresh.id.expose());
  put(spec_->renewed, rfc3339(wall_now()));
  // An old time would make its client renew again at once.
  const WallTime expires = fresh.expires.value_or(wall_now() + 1h);
  if (!spec_->expires_ms.empty())
    copy.put(spec_->expires_ms, std::to_string(expires.time_since_epoch() / 1ms));
  if (!spec_->expires.empty()) {
    copy.put(spec_->expires, copy.at(spec_->expires).is_string()
                                 ? JsonObject::quote(rfc3339(expires))
                                 : std::to_string(expires.time_since_epoch() / 1s));
  }
  return Secret(copy.dump() + '\n');
}

}  // namespace outgate
