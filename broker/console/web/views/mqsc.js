import { post } from "../api.js";
import { form, heading, html } from "../dom.js";

// It outlasts a visit to another page, but is never stored, since it may hold a password.
let draft = "";

export function mqscView() {
  const output = html("", { "aria-live": "polite" });
  const script = html(
    "textarea",
    {
      rows: 6,
      placeholder: "DISPLAY QLOCAL(*) CURDEPTH",
      "aria-label": "MQSC commands",
      spellcheck: "false",
      oninput: () => {
        draft = script.value;
      },
      onkeydown: (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) script.form.requestSubmit();
      },
    },
    draft,
  );
  const run = async () => {
    const parts = await post("mqsc", { script: script.value });
    return html(
      "pre.card.terminal",
      parts.map(({ kind, text }) => html(`.${kind}`, text)),
    );
  };
  const controls = html(
    ".row",
    html("button.primary", "Run"),
    html("span.muted", "Or Ctrl+Enter. Commands run with your rights, and HELP lists them."),
  );
  return { node: html(".stack", heading("MQSC"), form("stack", output, run, script, controls), output) };
}
