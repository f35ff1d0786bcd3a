// The crossings of one session that wait for a yes or a no.
#pragma once

#include <list>
#include <unordered_map>

#include "http/peer.hpp"
#include "identity/issuer_keys.hpp"
#include "proxy/pipeline/question.hpp"

namespace outgate {

class Approvals : NonMovable {
 public:
  struct Answer {
    Refusal refusal;
    std::optional<Approval> approval;  // Nothing if it could not be put to anyone.
  };

  Approvals(Session& session, Fetch fetch) : session_(session), fetch_(std::move(fetch)), expiry_(expire()) {}

  // What has been said for the rest of the session about crossings like this one.
  std::optional<Answer> standing_answer(const Question& question) const;
  // Puts the question, unless it is open already, and waits. Nothing if the policy has changed meanwhile, so
  // that the crossing must be judged again. `client` may be null.
  Task<std::optional<Answer>> ask(Question question, Client* client);
  // For a crossing that a new policy has settled.
  void withdraw(const std::string& identity);

  // For the API: a JSON list with the oldest open question of each scope.
  std::string list() const;
  // False if no such question is open.
  bool answer(const std::string& id, bool allows, bool is_for_session, const std::string& by);

  void note_change() { changed_.notify(); }
  void forget_answers();

  std::function<void(const std::string& line)> notify;

 private:
  struct Open {
    std::string id;
    Question question;
    Instant expires;
    size_t waiting = 0;
    bool is_shown = false;         // The decider, if there is one, has left it to a person.
    std::optional<Answer> answer;  // It is kept until a crossing takes it, or its time is up.
    bool is_closed = false;
  };
  using OpenPtr = std::shared_ptr<Open>;

  Refusal open(Question question);
  Task<> consult_decider(OpenPtr open, PolicyPtr policy);
  void show(Open& open);
  void settle(Open& open, Refusal refusal, const std::string& by, bool is_for_session);
  void close(Open& open);
  Task<> expire();

  Session& session_;
  Fetch fetch_;
  std::list<OpenPtr> open_;                           // Oldest first.
  std::unordered_map<std::string, Answer> standing_;  // By scope.
  Event changed_;
  JobSet consulting_;
  Job expiry_;
};

}  // namespace outgate
