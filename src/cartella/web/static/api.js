// Talk to the server. Every failure is a Refusal, whose status is 0 if nothing answered.

const PATIENCE_MS = 4000;

export class Refusal extends Error {
  constructor(status, message = "") {
    super(message);
    this.status = status;
  }
}

export async function call(route, body, patience = PATIENCE_MS) {
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body, (_, one) => (typeof one === "string" ? one.toWellFormed?.() ?? one : one)),
  };
  let response, text;
  try {
    response = await fetch(route, { ...post, signal: AbortSignal.timeout(patience) });
    text = await response.text();
  } catch {
    throw new Refusal(0);
  }
  if (!response.ok) throw new Refusal(response.status, text);
  return JSON.parse(text);
}
