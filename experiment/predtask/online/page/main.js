// The line to the server, the frame loop, and the input that goes to the marker.

/** @import { Heard, Look, Report, Said } from "./messages" */

import { build, draw, drawMessage, element, learn } from "./draw.js";
import { Memory, secret } from "./memory.js";
import { clearMenu, showMenu } from "./menu.js";
import { Run } from "./run.js";

const RETRY = 2; // seconds
const PATIENCE = { run: 5, page: 30 }; // seconds, after which a silent line counts as broken

/** @type {Look} */
const look = await (await fetch("look.json")).json();
const root = document.documentElement;
const memory = new Memory(look.idParameter);
const thisPage = secret();
const clock = () => performance.now() / 1000;

/** @type {WebSocket | null} */
let line = null;
/** @type {Run | null} */
let run = null;
/** @type {[string, Report] | null} */
let whenVisible = null;
/** @type {"waiting" | "retry" | "choosing" | "last"} */
let state = "retry";
let [askedAt, retryAt] = [0, 0];
let [lastFrame, period] = [0, 1 / 60];
/** @type {number[]} */
const intervals = [];

/** @param {Heard} message */
function send(message) {
  if (line?.readyState === WebSocket.OPEN) line.send(JSON.stringify(message));
}

function wait() {
  state = "waiting";
  askedAt = clock();
}

/** @param {string} part @param {Report} made */
function report(part, made) {
  // A reload hides the page too, and that is no fault of theirs.
  if (made.type === "paused" && document.hidden) whenVisible = [part, made];
  else {
    memory.keep(part, made);
    send(made);
  }
}

function connect() {
  hangUp();
  const opened = new WebSocket(new URL("line", location.href).href.replace(/^http/, "ws"));
  opened.onopen = () =>
    send({ type: "hello", query: location.search.slice(1, 2000), page: thisPage, ...memory.recall() });
  opened.onmessage = (event) => receive(JSON.parse(event.data));
  opened.onclose = hangUp;
  line = opened;
  run = null;
  wait();
}

function hangUp() {
  if (line) line.onopen = line.onmessage = line.onclose = null;
  line?.close();
  line = null;
  retryAt = clock() + RETRY * (0.5 + Math.random()); // not everybody at once, after a restart
}

/** @param {Said} said */
function receive(said) {
  learn(said.layers);
  if (said.type === "screens") {
    if (run?.part !== said.part) {
      clearMenu();
      run = new Run(said.part, look.keys, (made) => report(said.part, made));
      holdPointer(true);
    }
    run.queue.push(...said.screens);
    return;
  }
  run = null;
  holdPointer(false);
  const asks = said.options.length > 0;
  state = said.retry ? (asks ? "last" : "retry") : asks ? "choosing" : "last";
  draw(said.scene);
  showMenu(said, (option) => {
    const size = [innerWidth, innerHeight].map((length) => Math.min(Math.ceil(length * devicePixelRatio), 8192));
    send({ type: "chose", option, size, period });
    if (said.retry) connect();
    else wait();
  });
}

/** A captured pointer can't reach the screen's edge, or click on anything else. @param {boolean} held */
function holdPointer(held) {
  if (held) root.requestPointerLock?.()?.catch(() => {});
  else document.exitPointerLock?.();
}

/** A run shows what it has even with no line, so that no trial is cut off. @param {number} now */
function watchLine(now) {
  if (run && !run.over) {
    if (run.busyAt === now) return;
    if (now > run.busyAt + PATIENCE.run && line) hangUp();
  } else if (state === "waiting" && now > askedAt + PATIENCE.page && line) hangUp();
  if (line || state === "last") return;
  if (state !== "retry") {
    [run, state] = [null, "retry"];
    holdPointer(false);
    clearMenu();
    drawMessage(look.words.reconnecting, look.colors.text, look.backwards);
  }
  if (now > retryAt) connect();
}

/** @param {number} milliseconds */
function frame(milliseconds) {
  requestAnimationFrame(frame);
  const now = milliseconds / 1000;
  if (run && !run.over) {
    run.frame(now, period);
    askedAt = now;
  } else {
    intervals.push(now - lastFrame);
    intervals.splice(0, intervals.length - 60);
    const sorted = [...intervals].sort((one, other) => one - other);
    if (sorted.length > 5) period = Math.min(Math.max(sorted[sorted.length >> 1] ?? period, 0.001), 1);
  }
  lastFrame = now;
  watchLine(now);
}

/** @type {PointerEvent | null} */
let lastMove = null;
addEventListener("pointermove", (event) => {
  const before = lastMove ?? event;
  // Browsers disagree on the unit of `movementY`, so it serves only where there is no position.
  const [right, down] = document.pointerLockElement
    ? [event.movementX, event.movementY]
    : [event.clientX - before.clientX, event.clientY - before.clientY];
  lastMove = event;
  run?.marker?.slide(event.timeStamp / 1000, right, -down);
});
addEventListener("pointerdown", (event) => {
  if (!run || run.over) return;
  if (!document.pointerLockElement) holdPointer(true);
  run.marker?.confirm(event.timeStamp / 1000, "pointer");
  run.tellAnswer();
});
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  run?.marker?.press(event.timeStamp / 1000, /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1] ?? event.key);
  run?.tellAnswer();
});
addEventListener("keyup", (event) => run?.marker?.release(event.timeStamp / 1000, event.key));
addEventListener("blur", () => run?.marker?.release(clock()));
addEventListener("contextmenu", (event) => run && event.preventDefault());
addEventListener("pagehide", hangUp);
document.addEventListener("visibilitychange", () => {
  if (document.hidden && run && !run.over) run.pause(true);
  if (document.hidden) return;
  if (whenVisible) report(...whenVisible);
  whenVisible = null;
  askedAt = clock();
});

for (const [name, color] of Object.entries(look.colors)) root.style.setProperty(`--${name}`, String(color));
root.lang = look.language;
document.title = look.words.title;
element("options").dir = look.backwards ? "rtl" : "ltr";
await Promise.allSettled(["", "bold"].map((weight) => document.fonts.load(`${weight} 1em predtask`)));
element("badge").append(...look.badge.map(build));
if (navigator.maxTouchPoints && !matchMedia("(any-pointer: fine)").matches) {
  drawMessage(look.words.needs_a_computer, look.colors.text, look.backwards);
} else requestAnimationFrame(frame);
