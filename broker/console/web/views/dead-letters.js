import { post } from "../api.js";
import { button, heading, html } from "../dom.js";
import { counted } from "../format.js";
import { refresh } from "../state.js";
import { browser } from "./messages.js";

export function deadLettersView() {
  let [queue, letters] = [];
  const list = html("");
  const replay = async (request) => {
    const { replayed, failure } = await post("replay", request);
    refresh();
    await letters?.load();
    const said = `Replayed ${counted(replayed, "message")}`;
    if (failure) throw { ...failure, cause: `${said}; ${failure.cause}` };
    return `${said}.`;
  };
  const actions = ({ msg_id, seq, offset, dead_letter }) => {
    const to = html("input.grow", { placeholder: "Another destination, if any", "aria-label": "Another destination" });
    return html(
      ".row",
      to,
      button("primary", "Replay", () =>
        replay({ letter: { msg_id, seq, offset, dead_letter }, to: to.value.trim() || null }),
      ),
    );
  };
  const update = (overview) => {
    const name = overview.dead_letter_queue?.name ?? null;
    if (name === queue) return;
    queue = name;
    letters = name && browser(name, actions);
    list.replaceChildren(letters?.node ?? html(".card.empty", "There is no dead-letter queue that you may see."));
  };
  const all = button("primary", "Replay all", () => confirm("Put every dead letter where it was going?") && replay({}));
  const advice =
    "Each says why it could not be delivered. Remove that cause, then replay it. One that is refused again stays here.";
  return { node: html(".stack", heading("Dead letters", all), html("p.muted", advice), list), update };
}
