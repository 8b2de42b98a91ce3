// Builds the page. A string only ever becomes a text node or an attribute's value, so nothing is read as markup.

const SVG = "http://www.w3.org/2000/svg";
const TOAST_MS = 8000;

export function html(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, content);
}

export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, content);
}

// Changes only what differs, so that focus and selected text outlast a refresh.
export function patch(parent, ...content) {
  const wanted = nodes(content);
  wanted.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(next);
    } else if (old.nodeName !== next.nodeName) {
      old.replaceWith(next);
    } else if (old.nodeType !== Node.TEXT_NODE) {
      morph(old, next);
    } else if (old.data !== next.data) {
      old.data = next.data;
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export const link = (page, name) => `#/${page}${name ? `/${encodeURIComponent(name)}` : ""}`;
export const pill = (tone, text) => html(`span.pill.${tone}`, text);
export const heading = (title, ...extras) => html(".row.apart", html("h1", title), html(".row", extras));
export const card = (title, extra, ...content) =>
  html("section.card", html("header", html("h2", title), extra), content);

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined && value !== "");
  return html(
    "dl.facts",
    known.map(([name, value]) => [html("dt", name), html("dd", value)]),
  );
}

export function tile(name, figure, detail) {
  return html(".card.padded.tile", html(".muted", name), html(".figure", figure), html(".muted", detail));
}

// Each column is its title, what makes a row's cell, and perhaps a class.
export function table(columns, rows, whenEmpty) {
  if (rows.length === 0) return html("p.empty", whenEmpty);
  const head = html(
    "tr",
    columns.map(([title, , kind = ""]) => html(`th.${kind}`, title)),
  );
  const body = rows.map((row) =>
    html(
      "tr",
      columns.map(([, cell, kind = ""]) => html(`td.${kind}`, cell(row))),
    ),
  );
  return html(".scrolls", html("table", html("thead", head), html("tbody", body)));
}

export function failure(error) {
  const reason = error.reason ? `${error.reason} ${error.reason_name}: ` : "";
  return html(".notice.bad", { role: "alert" }, html("strong", reason), `${error.cause ?? error}. `, error.remedy);
}

export function toast(notice) {
  document.querySelector(".toast")?.remove();
  const shown = html(".toast", { role: "status" }, notice);
  document.body.append(shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}

// What the work returns or throws is shown as a toast.
export function button(selector, label, work) {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      const said = await work();
      if (said) toast(html(".notice.good", said));
    } catch (error) {
      toast(failure(error));
    }
    currentTarget.disabled = false;
  };
  return html(`button.${selector}`, { type: "button", onclick }, label);
}

// What the work returns or throws is shown in `output`. Only the latest submission shows.
export function form(selector, output, work, ...content) {
  let latest;
  const onsubmit = async (event) => {
    event.preventDefault();
    latest = event;
    output.replaceChildren(html("p.muted", "Working…"));
    const shown = await work().catch(failure);
    if (latest === event) output.replaceChildren(...nodes([shown]));
  };
  return html(`form.${selector}`, { onsubmit }, content);
}

function fill(element, classes, content) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...nodes(content));
  return element;
}

function nodes(content) {
  const shown = content.flat(Infinity).filter((item) => item !== null && item !== undefined && item !== false);
  return shown.map((item) => (item instanceof Node ? item : document.createTextNode(item)));
}

function morph(old, next) {
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = next.onclick;
  patch(old, [...next.childNodes]);
}
