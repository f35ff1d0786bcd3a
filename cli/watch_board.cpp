#include "cli/watch_board.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;
using Look = ScreenLine::Look;
using Lines = std::vector<ScreenLine>;

constexpr Duration kRest = 400ms;
constexpr Duration kTimeToNotice = 2s;
constexpr size_t kLeastWidth = 30;
constexpr size_t kLeastHeight = 8;

// Some members have escapes already, and those stay as they are.
std::string text_of(const Sighted& item, std::string_view key) {
  const std::string_view text = item.json[key].view();
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }) ? std::string(text)
                                                                                : printable(text, 32 * kKiB);
}

Lines details_of(const Sighted& item, size_t width) {
  Lines lines;
  const auto add = [&](std::string_view name, const std::string& text) {
    constexpr size_t kNameWidth = 8;
    for (size_t at = 0; at < text.size(); at += width - kNameWidth)
      lines.push_back({fmt::format(" {:6} {}", at == 0 ? name : "", text.substr(at, width - kNameWidth))});
  };
  if (!item.is_held) {
    add("what", text_of(item, "subject"));
    add("why", fmt::format("{} ({})", text_of(item, "detail"), text_of(item, "reason")));
    add("rule", text_of(item, "rule"));
    add("advice", text_of(item, "remedy"));
    return lines;
  }
  add("who", fmt::format("{}, in the session {}", text_of(item, "account"), printable(item.session)));
  add("does", text_of(item, "operation"));
  add("to", text_of(item, "receiver"));
  add("what", text_of(item, "method") + ' ' + text_of(item, "url"));
  add("rule", text_of(item, "rule"));
  if (const std::string start = text_of(item, "body_start"); !start.empty()) {
    const uint64_t size = item.json["body_bytes"].count();
    add("body", size == 0 ? start : fmt::format("({}) {}", size_text(size), start));
  }
  add("head", text_of(item, "headers"));
  return lines;
}

ScreenLine row_of(const Sighted& item) {
  if (!item.is_held)
    return {
        fmt::format("{}  {}: {}", printable(item.session), text_of(item, "subject"), text_of(item, "reason")),
        Look::refused};
  const uint64_t left = item.json["seconds_left"].count(), waiting = item.json["waiting"].count();
  return {fmt::format("{}:{:02}  {}  {}{} {}", left / 60, left % 60, printable(item.session),
                      waiting > 1 ? fmt::format("{} x ", waiting) : "", text_of(item, "method"),
                      text_of(item, "url")),
          Look::waiting};
}

struct Part {
  std::string heading;
  Lines lines;
  size_t first = 0;  // Of the lines that must be seen.
  size_t room = 0;
};

// Each part gets a line in turn, the most needed first.
void share_out(std::initializer_list<Part*> parts, size_t& left, size_t most) {
  for (Part* part : parts) {
    const size_t wanted = std::min(part->lines.size(), most), heading = part->room == 0 ? 1 : 0;
    if (wanted <= part->room || left <= heading) continue;
    const size_t given = std::min(wanted - part->room, left - heading);
    part->room += given;
    left -= given + heading;
  }
}

void append(const Part& part, Lines& screen) {
  if (part.room == 0) return;
  const size_t first = std::min(part.first, part.lines.size() - part.room);
  const std::string range =
      part.room == part.lines.size()
          ? ""
          : fmt::format(" ({}-{} of {})", first + 1, first + part.room, part.lines.size());
  screen.push_back({part.heading + range, Look::heading});
  for (size_t i = 0; i < part.room; ++i) screen.push_back(part.lines[first + i]);
}

std::string_view keys_for(const Sighted* item, size_t width) {
  if (item == nullptr) return "up, down: choose   q: quit";
  if (!item->is_held)
    return item->json["rule"].view().empty() ? "q quit"
                                             : "s allow for the session   w and save the rule   q quit";
  return width < 78 ? "y once s session w save n no"
                    : "y allow once  s for the session  w and save  n refuse  N refuse all  q quit";
}

}  // namespace

std::string Sighted::key() const {
  return fmt::format("{} {} {}", server, session,
                     is_held ? json["id"].text() : json["subject"].text() + '\n' + json["rule"].text());
}

std::vector<const Sighted*> Board::choices() const {
  std::vector<const Sighted*> all;
  for (const std::vector<Sighted>* items : {&facts_.held, &facts_.refusals}) {
    for (const Sighted& item : *items) all.push_back(&item);
  }
  return all;
}

const Sighted* Board::find(const std::string& key) const {
  const std::vector<const Sighted*> all = choices();
  const auto found = std::ranges::find(all, key, &Sighted::key);
  return found == all.end() ? nullptr : *found;
}

const Sighted* Board::shown() const { return shown_ == chosen_ ? find(chosen_) : nullptr; }

const Sighted* Board::session_of(const Sighted& item) const {
  const auto found = std::ranges::find_if(facts_.sessions, [&](const Sighted& one) {
    return one.server == item.server && one.session == item.session;
  });
  return found == facts_.sessions.end() ? nullptr : &*found;
}

void Board::update(Facts facts, Instant now) {
  facts_ = std::move(facts);
  std::erase_if(facts_.held, [&](const Sighted& item) { return item.key() == answered_; });
  if (!chosen_.empty() && find(chosen_) == nullptr) {
    chosen_.clear();
    message = "What was chosen has gone.";
    waits_for_move_ = true;
    not_before_ = now + kTimeToNotice;
  }
  if (now < not_before_) return;
  if (facts_.held.empty()) waits_for_move_ = false;
  if (!chosen_.empty() || waits_for_move_ || facts_.held.empty()) return;
  chosen_ = facts_.held.front().key();
  scrolled = 0;
}

void Board::move(int step) {
  const std::vector<const Sighted*> all = choices();
  if (all.empty()) return;
  const auto at = std::ranges::find(all, chosen_, &Sighted::key) - all.begin();
  chosen_ = all[static_cast<size_t>(
                    at == std::ssize(all) ? 0 : std::clamp<ptrdiff_t>(at + step, 0, std::ssize(all) - 1))]
                ->key();
  waits_for_move_ = false;
  scrolled = 0;
  message.clear();
}

void Board::note_answered(Instant now) {
  answered_ = std::exchange(chosen_, "");
  note_key(now);
}

void Board::note_key(Instant now) { not_before_ = std::max(not_before_, now + kRest); }

Lines Board::draw(size_t width, size_t height) {
  shown_.clear();
  if (width < kLeastWidth || height < kLeastHeight)
    return {{fmt::format("{} held", facts_.held.size())}, {"Too small"}};
  Part sessions{"Sessions"}, held{"Held"}, details{"Details"}, refusals{"Refused"}, hosts{"Destinations"};
  for (const Sighted& one : facts_.sessions) {
    sessions.lines.push_back({fmt::format("  {}  {}  {} allowed, {} refused, sent {}", printable(one.session),
                                          text_of(one, "state"), one.json.at("/counters/allowed").count(),
                                          one.json.at("/counters/denied").count(),
                                          size_text(one.json.at("/upload/bytes").count()))});
  }
  if (sessions.lines.empty())
    sessions.lines.push_back({"  None is running. Start one with `outgate run`.", Look::faint});
  const Sighted* chosen = find(chosen_);
  for (const Sighted* item : choices()) {
    Part& part = item->is_held ? held : refusals;
    ScreenLine row = row_of(*item);
    if (item == chosen) part.first = part.lines.size();
    part.lines.push_back(
        {(item == chosen ? "> " : "  ") + row.text, item == chosen ? Look::chosen : row.look});
  }
  for (const Sighted& one : facts_.hosts) {
    hosts.lines.push_back(
        {fmt::format("  {:>10} out {:>10} in  {}{}", size_text(one.json["sent"].count()),
                     size_text(one.json["received"].count()), text_of(one, "host"),
                     facts_.sessions.size() > 1 ? "  (" + printable(one.session) + ')' : "")});
  }
  if (chosen != nullptr) details.lines = details_of(*chosen, width);

  size_t left = height - 2;
  share_out({chosen != nullptr && !chosen->is_held ? &refusals : &held}, left, 1);
  share_out({&details}, left, 6);
  for (const size_t most : {1, 3, 8}) share_out({&held, &sessions, &details, &refusals, &hosts}, left, most);
  share_out({&details, &held, &refusals, &hosts, &sessions}, left, SIZE_MAX);
  details.first = scrolled = std::min(scrolled, details.lines.size() - details.room);
  if (details.room < details.lines.size()) details.heading += ", more with space";

  Lines screen;
  for (const Part* part : {&sessions, &held, &details, &refusals, &hosts}) append(*part, screen);
  screen.resize(height - 2);
  screen.push_back({printable(message, width), Look::waiting});
  screen.push_back({std::string(keys_for(chosen, width)), Look::heading});
  for (ScreenLine& line : screen) {
    if (line.text.size() > width) line.text.replace(width - 3, std::string::npos, "...");
  }
  shown_ = chosen_;
  return screen;
}

}  // namespace outgate
