#include "identity/secret_writer.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// A request with more is refused for its number of credentials.
constexpr size_t kMaxEdits = 512;

std::string_view unquoted(std::string_view text) {
  return text.size() >= 2 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2)
                                                                          : text;
}

std::string header_value(std::string_view header, const Secret& secret) {
  return std::string(header == "Authorization" ? "Bearer " : "").append(secret.expose());
}

}  // namespace

class SecretWriter::Reader {
 public:
  Reader(std::vector<Edit>& edits, const Destination& destination, const Policy& policy, const Vault& vault,
         Providers providers)
      : edits_(edits), destination_(destination), policy_(policy), vault_(vault), providers_(providers) {}

  void read(const Request& request, std::string_view body) {
    for (field_ = 0; field_ < request.fields.size(); ++field_) {
      start(RequestPart::field, request.fields[field_].value);
      read_field(request.fields[field_].name);
    }
    field_ = 0;
    start(RequestPart::query, request.target);
    read_pairs(request.query());
    if (body.empty()) return;
    start(RequestPart::body, body);
    const Halves type = cut(field_value(request.fields, "Content-Type"), ";");
    const Halves boundary = cut(type.after, "boundary=");
    if (equals_ignoring_case(trim(type.before), "application/x-www-form-urlencoded")) read_pairs(body);
    if (equals_ignoring_case(trim(type.before), "multipart/form-data") && boundary.found)
      read_parts(std::string("--").append(unquoted(trim(cut(boundary.after, ";").before))));
  }

 private:
  void start(RequestPart part, std::string_view whole) {
    part_ = part;
    whole_ = whole;
  }

  // The credential that has this placeholder, if its secret may go to this destination.
  const Vault::Entry* find(std::string_view text) const {
    const auto entry = std::ranges::find(vault_.entries(), text, &Vault::Entry::placeholder);
    const bool fits = entry != vault_.entries().end() && !entry->is_retired && entry->signing_key.empty() &&
                      policy_.may_send(spec_of(*entry), destination_);
    return fits && edits_.size() < kMaxEdits ? &*entry : nullptr;
  }
  const CredentialSpec& spec_of(const Vault::Entry& entry) const { return *policy_.credential(entry.name); }

  Edit& add(std::string_view replaced, const Vault::Entry& entry, Secret text) {
    return edits_.emplace_back(Edit{part_,
                                    field_,
                                    static_cast<size_t>(replaced.data() - whole_.data()),
                                    replaced.size(),
                                    {&entry},
                                    std::move(text)});
  }
  void swap(std::string_view text) {
    if (const Vault::Entry* entry = find(text)) add(text, *entry, entry->value.secret);
  }

  bool may_guess(const Vault::Entry& entry) const {
    return !spec_of(entry).parameter && std::ranges::all_of(providers_, &Provider::signs);
  }

  void read_field(std::string_view name) {
    if (equals_ignoring_case(name, "Authorization")) return read_authorization();
    if (equals_ignoring_case(name, "Cookie")) return read_cookies();
    if (equals_ignoring_case(name, "Sec-WebSocket-Protocol")) return read_subprotocols();
    const std::string_view text =
        equals_ignoring_case(whole_.substr(0, 7), "Bearer ") ? trim(whole_.substr(7)) : whole_;
    const Vault::Entry* entry = find(text);
    if (entry != nullptr &&
        (is_credential_header(name, providers_) || reads_as_field(name, spec_of(*entry).header)))
      add(text, *entry, entry->value.secret);
  }

  // `TOKEN`, `SCHEME TOKEN`, `SCHEME token="TOKEN"` or a Basic pair.
  void read_authorization() {
    const size_t space = find_any(whole_, " \t");
    if (space == std::string_view::npos) return swap(whole_);
    const std::string_view rest = trim(whole_.substr(space));
    const Halves named = cut(rest, "=");
    if (find(rest) == nullptr && equals_ignoring_case(whole_.substr(0, space), "Basic"))
      return read_pair(rest);
    swap(equals_ignoring_case(named.before, "token") || equals_ignoring_case(named.before, "key")
             ? unquoted(named.after)
             : rest);
  }

  void read_pair(std::string_view encoded) {
    const std::string pair = base64_decode(encoded).value_or("");
    const Halves halves = cut(pair, ":");
    const Vault::Entry* password = find(halves.after);
    // Servers log user names, so a secret that is the password is not made the user too.
    const Vault::Entry* user = halves.before == halves.after ? nullptr : find(halves.before);
    if (!halves.found || (user == nullptr && password == nullptr)) return;
    const Secret real(std::string(user != nullptr ? user->value.secret.expose() : halves.before)
                          .append(":")
                          .append(password != nullptr ? password->value.secret.expose() : halves.after));
    Edit& edit = add(encoded, user != nullptr ? *user : *password, Secret(base64_encode(real.expose())));
    if (user != nullptr && password != nullptr) edit.credentials.push_back(password);
    edit.is_encoded = true;
  }

  void read_cookies() {
    for (const std::string_view cookie : split_words(whole_, ";")) {
      const Halves halves = cut(cookie, "=");
      const Vault::Entry* entry = find(unquoted(halves.after));
      if (entry != nullptr && is_token(halves.before) && may_guess(*entry))
        add(cookie, *entry,
            Secret(std::string(halves.before).append("=").append(entry->value.secret.expose())))
            .is_guess = true;
    }
  }

  void read_subprotocols() {
    for (const std::string_view offer : split_words(whole_, ",")) {
      for (const Provider* provider : providers_) {
        if (!provider->subprotocol.empty() && offer.starts_with(provider->subprotocol))
          swap(offer.substr(provider->subprotocol.size()));
      }
    }
  }

  // Takes the field out, if the service has a header that means the same.
  bool move(std::string_view removed, std::string_view name, const Vault::Entry& entry) {
    for (const Provider* provider : providers_) {
      for (const std::string_view word : split_words(provider->moved_fields, " ")) {
        if (cut(word, "=").before != name) continue;
        add(removed, entry, {}).moves_to = cut(word, "=").after;
        return true;
      }
    }
    return false;
  }

  // A query or a form.
  void read_pairs(std::string_view text) {
    for (Halves rest{{}, text, !text.empty()}; rest.found;) {
      rest = cut(rest.after, "&");
      const Halves halves = cut(rest.before, "=");
      const Vault::Entry* entry = halves.after.empty() ? nullptr : find(percent_decode(halves.after));
      if (entry == nullptr) continue;
      const std::string name = percent_decode(halves.before);
      const bool is_known =
          spec_of(*entry).parameter == name || std::ranges::any_of(providers_, [&](const Provider* provider) {
            return is_one_of(name, split_words(provider->written_parameters, " "));
          });
      const bool is_guess =
          may_guess(*entry) && (is_one_of(lower(name), kCredentialParameters) || name == "sig");
      if (part_ == RequestPart::query && !name.empty() && (is_known || is_guess)) {
        Edit& edit = add(halves.after, *entry, Secret(percent_encode(entry->value.secret.expose())));
        edit.is_encoded = true;
        edit.is_guess = !is_known;
      } else {
        move({rest.before.data(), rest.before.size() + (rest.found ? 1 : 0)}, name, *entry);
      }
    }
  }

  // Only a part whose head starts with its name alone (RFC 7578, 4.2), so never a file.
  void read_parts(const std::string& delimiter) {
    constexpr std::string_view kHead = "\r\nContent-Disposition: form-data; name=";
    const std::string next = "\r\n" + delimiter;
    for (std::string_view rest = whole_; rest.starts_with(delimiter);) {
      const Halves part = cut(rest.substr(delimiter.size()), next);
      if (!part.found) return;
      const std::string_view removed = rest.substr(0, delimiter.size() + part.before.size() + 2);
      rest.remove_prefix(removed.size());
      if (!equals_ignoring_case(part.before.substr(0, kHead.size()), kHead)) continue;
      const Halves field = cut(part.before.substr(kHead.size()), "\r\n\r\n");
      if (const Vault::Entry* entry = find(field.after))
        move(removed, unquoted(cut(field.before, "\r\n").before), *entry);
    }
  }

  std::vector<Edit>& edits_;
  const Destination& destination_;
  const Policy& policy_;
  const Vault& vault_;
  Providers providers_;
  RequestPart part_ = RequestPart::field;
  size_t field_ = 0;
  std::string_view whole_;
};

SecretWriter::SecretWriter(const Request& request, std::string_view body, const Destination& destination,
                           const Policy& policy, const Vault& vault, Providers providers) {
  if (!policy.credentials.empty()) Reader(edits_, destination, policy, vault, providers).read(request, body);
}

bool SecretWriter::covers(RequestPart part, size_t field, size_t offset) const {
  return std::ranges::any_of(edits_, [&](const Edit& edit) {
    return edit.part == part && edit.field == field && offset >= edit.offset &&
           offset < edit.offset + edit.length;
  });
}

bool SecretWriter::has_guessed() const { return std::ranges::any_of(edits_, &Edit::is_guess); }

Substitutions SecretWriter::write(Request& request, std::string& body, const Principals& who) const {
  const auto was_judged = [&](const Vault::Entry* entry) {
    return std::ranges::any_of(who.all, [&](const Principal& principal) {
      return principal.credential == entry->name && !principal.inherited;
    });
  };
  Substitutions encodings;
  Fields moved;
  // Last first, so that nothing moves that is still to come.
  for (auto edit = edits_.rbegin(); edit != edits_.rend(); ++edit) {
    if (!std::ranges::all_of(edit->credentials, was_judged)) continue;
    if (edit->moves_to.empty()) {
      std::string& text =
          edit->part == RequestPart::query ? request.target : request.fields[edit->field].value;
      if (edit->is_encoded) encodings.push_back({edit->text, text.substr(edit->offset, edit->length)});
      text.replace(edit->offset, edit->length, edit->text.expose());
      continue;
    }
    std::string& text = edit->part == RequestPart::query ? request.target : body;
    text.erase(edit->offset, edit->length);
    if (edit->offset == text.size() && (text.ends_with('&') || text.ends_with('?'))) text.pop_back();
    if (edit->part == RequestPart::body) request.framing = {!body.empty(), body.size()};
    moved.push_back(
        {std::string(edit->moves_to), header_value(edit->moves_to, edit->credentials[0]->value.secret)});
  }
  for (Field& field : moved) {
    remove_field(request.fields, field.name);
    request.fields.push_back(std::move(field));
  }
  return encodings;
}

Substitutions add_credential(Request& request, const CredentialSpec& spec, const Vault& vault,
                             bool prefers_basic) {
  const Vault::Entry& entry = vault.entry(spec.name);
  if (spec.username || (prefers_basic && !spec.scheme_is_given)) {
    const std::string user = spec.username.value_or("x-access-token") + ':';
    const Secret pair(base64_encode(Secret(user + std::string(entry.value.secret.expose())).expose()));
    request.fields.push_back({"Authorization", "Basic " + std::string(pair.expose())});
    return {{pair, base64_encode(user + entry.placeholder)}};
  }
  request.fields.push_back(spec.header.empty()
                               ? Field{"Authorization", header_value("Authorization", entry.value.secret)}
                               : Field{spec.header, std::string(entry.value.secret.expose())});
  return {};
}

}  // namespace outgate
