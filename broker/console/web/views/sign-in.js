import { signIn } from "../api.js";
import { form, html } from "../dom.js";

const CHANNEL = "ferrymq-channel";

export function signInView(onSignedIn, refusal) {
  const user = html("input", { autocomplete: "username", autofocus: "" });
  const password = html("input", { type: "password", autocomplete: "current-password" });
  const channel = html("input", { placeholder: "SYSTEM.ADMIN.SVRCONN", value: localStorage.getItem(CHANNEL) ?? "" });
  const output = html("", refusal);
  const submit = async () => {
    await signIn({ user: user.value.trim(), password: password.value, channel: channel.value.trim() });
    localStorage.setItem(CHANNEL, channel.value.trim());
    onSignedIn();
  };
  return html(
    ".gate",
    form(
      "card.stack",
      output,
      submit,
      html(".brand", html("img", { src: "icon.svg", alt: "", width: 32 }), "Sign in to FerryMQ"),
      html("label", "User", user),
      html("label", "Password", password),
      html("label", "Channel", channel),
      html("button.primary", "Sign in"),
      output,
      html(
        "p.muted",
        "On its own machine, ",
        html("code", "ferry console QM"),
        " prints a link that needs no password.",
      ),
    ),
  );
}
