import { facts, html, link, pill } from "../dom.js";
import { age, sentence } from "../format.js";
import { channelButton } from "./channels.js";

export function findingRows(findings, overview) {
  return findings.map((finding) => {
    const tone = finding.stuck ? "bad" : "warn";
    const reason = finding.reason && html("span.mono.muted", ` ${finding.reason} ${finding.reason_name}`);
    const waited = finding.oldest_age_ms !== null && html("span.muted", `oldest ${age(finding.oldest_age_ms)}`);
    return html(
      `article.finding.${tone}`,
      html(
        "",
        html(".row", pill(tone, finding.stuck ? "Stuck" : "Watch"), html("h3", finding.title), waited),
        facts([
          ["Why", [`${sentence(finding.cause)}.`, reason || null]],
          ["Fix", withCode(finding.remedy)],
        ]),
      ),
      html(".row", actions(finding, overview)),
    );
  });
}

const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", part) : part));

function actions({ queue, channel }, overview) {
  if (queue && queue === overview.dead_letter_queue?.name) {
    return html("a.button", { href: link("dead-letters") }, "Review and replay");
  }
  const stopped = overview.channels.find((it) => it.name === channel && it.state === "STOPPED");
  return [stopped && channelButton(stopped), queue && html("a.button", { href: link("queues", queue) }, "Open queue")];
}
