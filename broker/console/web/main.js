// The frame around the views. A view makes its node once, and updates it from each overview.

import { session, signIn, signOut } from "./api.js";
import { button, failure, html, link, patch, pill, svg } from "./dom.js";
import { age, compact } from "./format.js";
import { watch } from "./state.js";
import { channelsView } from "./views/channels.js";
import { deadLettersView } from "./views/dead-letters.js";
import { findView } from "./views/find.js";
import { mqscView } from "./views/mqsc.js";
import { overviewView } from "./views/overview.js";
import { queueView } from "./views/queue.js";
import { queuesView } from "./views/queues.js";
import { signInView } from "./views/sign-in.js";

const PAGES = [
  {
    path: "overview",
    title: "Overview",
    view: overviewView,
    icon: "M3 12h4l3-8 4 16 3-8h4",
    count: (it) => it.attention.filter((finding) => finding.stuck).length,
  },
  {
    path: "queues",
    title: "Queues",
    view: (name) => (name ? queueView(name) : queuesView()),
    icon: "M4 6h16M4 12h16M4 18h10",
  },
  { path: "channels", title: "Channels", view: channelsView, icon: "M4 8h15l-4-4M20 16H5l4 4" },
  {
    path: "dead-letters",
    title: "Dead letters",
    view: deadLettersView,
    icon: "M3 5h18v14H3zM3 6l9 7 9-7",
    count: (it) => it.dead_letter_queue?.depth,
  },
  {
    path: "find",
    title: "Find a message",
    view: findView,
    icon: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.5 15.5 21 21",
  },
  { path: "mqsc", title: "MQSC", view: mqscView, icon: "M4 6l6 6-6 6M13 18h7" },
];

const [side, outage, content] = [html(""), html(".outage"), html(".view")];
const shell = html(".shell", html("aside.side", side), html("main", outage, content));
let [page, view, overview] = [];

function navigate() {
  // A link that is pasted into an open page does not load it again.
  if (location.hash.startsWith("#key=")) return location.reload();
  const [, path, name = ""] = location.hash.split("/");
  page = PAGES.find((it) => it.path === path) ?? PAGES[0];
  view = page.view(new URLSearchParams(`name=${name}`).get("name"));
  content.replaceChildren(view.node);
  draw();
}

function draw() {
  const entries = PAGES.map((it) => {
    const count = overview && it.count?.(overview);
    const icon = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: it.icon }));
    return html(
      "a",
      { href: link(it.path), "aria-current": it === page && "page" },
      icon,
      it.title,
      count > 0 && html("span.count", compact(count)),
    );
  });
  const isLive = !shell.classList.contains("stale");
  const uptime = overview && isLive && ` up ${age(overview.time_ms - Date.parse(overview.start_time))}`;
  patch(
    side,
    html(".brand", html("img", { src: "icon.svg", alt: "", width: 28 }), "FerryMQ"),
    html(
      ".site",
      html("strong", overview?.name ?? "…"),
      isLive ? pill("good", "Live") : pill("bad", "No contact"),
      uptime,
    ),
    html("nav", entries),
    html(
      "footer",
      html("span", { title: `Signed in by ${session()?.by}` }, overview && `Version ${overview.version}`),
      button("", "Sign out", signOut),
    ),
  );
  document.title = [page.title, overview?.name, "FerryMQ"].filter(Boolean).join(" · ");
  if (overview) view.update?.(overview);
}

function show(latest, error) {
  overview = latest;
  shell.classList.toggle("stale", Boolean(error));
  patch(outage, error && failure(error));
  draw();
}

function start() {
  document.body.replaceChildren(shell);
  window.onhashchange = navigate;
  navigate();
  watch(show, (error) => show(overview, error));
}

const key = new URLSearchParams(location.hash.slice(1)).get("key");
let refusal;
if (key) {
  history.replaceState(null, "", location.pathname);
  refusal = await signIn({ key }).catch(failure);
}
if (session()) {
  start();
} else {
  window.onhashchange = () => location.reload();
  document.body.replaceChildren(signInView(start, refusal));
}
