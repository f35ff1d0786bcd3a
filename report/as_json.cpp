#include "base/json_writer.hpp"
#include "report/report.hpp"

namespace outgate {
namespace {

std::string body_json(const SentBody& body) {
  return JsonObject()
      .text("time", body.time)
      .text("request", body.subject)
      .text("result", body.result)
      .number("bytes", body.bytes)
      .text("sha256", body.sha256)
      .done();
}

std::string upload_json(const Upload& upload) {
  return JsonObject()
      .text("host", upload.host)
      .text("account", upload.account)
      .number("requests", upload.requests)
      .number("unfinished", upload.unfinished)
      .number("bytes", upload.bytes)
      .number("body_bytes", upload.body_bytes)
      .number("received", upload.received)
      .raw("bodies", json_array(upload.bodies, body_json))
      .number("more_bodies", upload.more_bodies)
      .done();
}

std::string denial_json(const Refused& denial) {
  return JsonObject()
      .text("reason", denial.reason)
      .text("kind", denial.kind)
      .text("host", denial.host)
      .number("count", denial.count)
      .text("first", denial.first)
      .text("example", denial.example)
      .text("detail", denial.detail)
      .done();
}

std::string package_json(const Fetched& package) {
  return JsonObject()
      .text("ecosystem", package.ecosystem)
      .text("name", package.name)
      .text("version", package.version)
      .number("bytes", package.bytes)
      .done();
}

std::string unfinished_json(const Unfinished& one) {
  return JsonObject().text("time", one.time).text("request", one.subject).text("account", one.account).done();
}

std::string finding_json(const Finding& finding) {
  return JsonObject()
      .text("kind", finding.name())
      .text("severity", finding.severity())
      .text("subject", finding.subject)
      .text("summary", finding.summary())
      .number("count", finding.count)
      .raw("evidence", json_array(finding.evidence, JsonObject::quote))
      .done();
}

std::string receiver_json(const Received& one) {
  return JsonObject()
      .text("receiver", one.receiver)
      .number("requests", one.requests)
      .number("bytes", one.bytes)
      .number("body_bytes", one.body_bytes)
      .done();
}

std::string episode_json(const Episode& episode) {
  JsonObject out;
  out.text("time", episode.time)
      .text("kind", name_of(episode.deed))
      .text("receiver", episode.receiver)
      .text("summary", episode.summary)
      .text("request", episode.request)
      .text("account", episode.account)
      .number("count", episode.count)
      .number("bytes", episode.bytes);
  if (!episode.result.empty()) out.text("result", episode.result);
  if (!episode.detail.empty()) out.text("detail", episode.detail);
  return out.done();
}

std::string model_json(const Episode& model) {
  return JsonObject()
      .text("host", model.receiver)
      .text("account", model.account)
      .number("requests", model.count)
      .number("bytes", model.bytes)
      .done();
}

std::string session_json(const SessionReport& session) {
  const Story& story = session.story;
  return JsonObject()
      .text("session", session.name)
      .text("command", session.command)
      .text("folder", session.folder)
      .flag("scanned", session.was_scanned)
      .text("started", session.started)
      .raw("ended", session.ended.empty() ? "null" : JsonObject::quote(session.ended))
      .number("allowed", session.allowed)
      .number("refused", session.refused)
      .number("routine", session.routine)
      .number("sent", session.sent)
      .number("received", session.received)
      .raw("findings", json_array(session.findings, finding_json))
      .raw("activity", json_array(story.activity, episode_json))
      .number("more_activity", story.more_changes + story.more_reads)
      .raw("refusals", json_array(story.refusals, episode_json))
      .number("more_refusals", story.more_refusals)
      .raw("approvals", json_array(story.approvals, episode_json))
      .number("more_approvals", story.more_approvals)
      .raw("models", json_array(story.models, model_json))
      .raw("receivers", json_array(session.receivers, receiver_json))
      .raw("uploads", json_array(session.uploads, upload_json))
      .raw("denials", json_array(session.denials, denial_json))
      .raw("packages", json_array(session.packages, package_json))
      .raw("unfinished", json_array(session.unfinished, unfinished_json))
      .number("more_unfinished", session.more_unfinished)
      .done();
}

std::string problem_json(const Problem& problem) {
  return JsonObject()
      .text("file", problem.file)
      .number("line", problem.line)
      .text("problem", problem.text)
      .done();
}

}  // namespace

std::string report_as_json(const Report& report) {
  return JsonObject()
             .raw("sessions", json_array(report.sessions, session_json))
             .number("records", report.logs.records)
             .raw("problems", json_array(report.logs.problems, problem_json))
             .number("more_problems", report.logs.more_problems)
             .done() +
         '\n';
}

}  // namespace outgate
