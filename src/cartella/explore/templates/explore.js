// Only a form with a meaning becomes an entry. Nothing is stored, since the forms are patient text.
const inputs = [...document.querySelectorAll("input[data-short]")];
const [filled, copy, copied] = ["filled", "copy", "copied"].map((id) => document.getElementById(id));

// A JSON string is also a TOML string.
const entry = (input) => `  { short = ${input.dataset.short}, long = ${JSON.stringify(input.value.trim())} },\n`;

document.addEventListener("input", () => {
  const entries = inputs.filter((input) => input.value.trim()).map(entry);
  filled.value = entries.join("");
  filled.rows = Math.min(Math.max(entries.length + 1, 4), 20);
  copy.disabled = !entries.length;
  copied.value = "";
});

copy.addEventListener("click", async () => {
  filled.select();
  try {
    await navigator.clipboard.writeText(filled.value);
    copied.value = "Copied.";
  } catch {
    copied.value = "Selected: copy them with the keyboard.";
  }
});
