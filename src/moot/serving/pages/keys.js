// Every page works without this script. With it, a key presses the link or button whose `data-key` it is.

// One step leads to the next page, whose button is in the same place. The second half of a double click or of a
// double tap would press it unseen, so a button with `data-commits` is off until the page has been shown this long.
const PAUSE_MS = 500;

const committing = document.querySelectorAll("button[data-commits]:enabled");
for (const button of committing) button.disabled = true;
setTimeout(() => {
  for (const button of committing) button.disabled = false;
}, PAUSE_MS);

// Someone who starts a sentence outside its field must not press a button with one of its letters.
let lastStrayKey = -Infinity;

// On a page with nothing to write, a fold is only for reading, the space bar only scrolls, and capitals are a slip.
const hasField = document.querySelector("textarea") !== null;
const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio])" + (hasField ? ", details[open]" : "");

document.addEventListener("keydown", (event) => {
  if (event.target.closest(FIELDS) || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = hasField ? event.key : event.key.trim().toLowerCase();
  const target = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
  if (!target || event.timeStamp - lastStrayKey < 2 * PAUSE_MS) {
    if (key.length === 1) lastStrayKey = event.timeStamp;
    return;
  }
  event.preventDefault();
  target.focus();
  target.click();
});
