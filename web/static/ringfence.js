// Every page works without this script. It streams answers, shows the progress of uploads, and keeps the
// browser from bringing back a page that was drawn under earlier permissions. It writes only text.
"use strict";

addEventListener("pagehide", (event) => { if (event.persisted) document.body.hidden = true; });
addEventListener("pageshow", (event) => { if (event.persisted) location.reload(); });

function element(name, className, text) {
  return Object.assign(document.createElement(name), { className, textContent: text });
}

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + ".";

// events yields [name, data] for each server-sent event of a reply.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const whole = (rest + chunk.value).split("\n\n");
    rest = whole.pop();
    for (const event of whole) {
      const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)$/s);
      yield [name, JSON.parse(data)];
    }
  }
}

async function ask(form) {
  const pending = document.getElementById("pending"), trouble = document.getElementById("trouble");
  const answer = pending.querySelector(".answer"), label = pending.querySelector(".label");
  const body = new URLSearchParams(new FormData(form));
  pending.querySelector(".question").textContent = body.get("question");
  label.textContent = "Searching what you may read…";
  trouble.hidden = form.hidden = true;
  pending.hidden = false;
  let problem = "The connection was lost. Any part of the answer that was written is kept: look under your conversations, or ask again.";
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/event-stream" } });
    for await (const [name, data] of response.ok ? events(response) : [["error", await response.json()]]) {
      if (name === "label") {
        label.replaceChildren(element("span", "chip " + data.classification, data.classification), " ",
          data.matter && element("span", "chip", data.matter), element("span", "who", `${data.who}: ${data.why}.`));
      } else if (name === "delta") {
        answer.append(data);
      } else if (name === "error") {
        problem = sentence(data.detail);
      } else if (name === "done") {
        // The stored turn replaces what was streamed, and may be a stub.
        answer.replaceChildren();
        form.reset();
        const to = new URL(data, location), here = to.pathname + to.search === location.pathname + location.search;
        if (!here) return location.assign(to);
        history.scrollRestoration = "manual";
        history.replaceState(null, "", to);
        return location.reload();
      }
    }
  } catch {
    // The usual problem stands.
  }
  answer.replaceChildren();
  trouble.textContent = problem;
  pending.hidden = true;
  trouble.hidden = form.hidden = false;
  form.elements.question.focus();
}

// send uploads one file, and puts the server's account of it in place of its progress bar.
function send(form, fields, file) {
  const status = element("p", "", `Sending ${file.name}…`), bar = element("progress", "", ""), row = element("div", "upload", "");
  bar.ariaLabel = file.name;
  row.append(status, bar);
  document.getElementById("uploads").prepend(row);
  fields.set("file", file);
  const request = new XMLHttpRequest();
  request.upload.onprogress = (event) => { bar.value = event.loaded / event.total; };
  request.upload.onload = () => { status.textContent = `Reading ${file.name}…`; bar.removeAttribute("value"); };
  request.open("POST", form.action);
  request.responseType = "document";
  return new Promise((resolve) => {
    request.onloadend = () => {
      const outcome = request.response?.getElementById("outcome");
      if (request.status === 200 && outcome) {
        row.replaceWith(...outcome.children);
      } else {
        status.textContent = `${file.name} may not have been added.`;
        bar.replaceWith(element("p", "note bad", outcome?.textContent ?? "The connection was lost, or the file is too large. Look in the library before you send it again."));
      }
      resolve();
    };
    request.send(fields);
  });
}

async function upload(form) {
  const fields = new FormData(form), button = form.querySelector("button");
  button.disabled = true;
  for (const file of fields.getAll("file")) await send(form, fields, file);
  form.elements.file.value = "";
  button.disabled = false;
}

for (const [selector, submit] of [["[data-ask]", ask], ["[data-upload]", upload]]) {
  document.querySelector(selector)?.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(event.target);
  });
}

document.querySelector("[data-ask]")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
});

if (location.hash.startsWith("#turn-")) document.getElementById(location.hash.slice(1))?.scrollIntoView();
