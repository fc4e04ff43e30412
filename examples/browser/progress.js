// Follows a progress stream with a bearer token, which EventSource cannot send.
// It calls onEvent(name, data) for each event, resumes after a break, and returns the last state.
export async function follow(url, token, onEvent) {
  const headers = { Authorization: `Bearer ${token}` };
  for (;;) {
    // A network fault and a busy server are tried again.
    const response = await fetch(url, { headers }).catch(() => null);
    if (response?.ok) {
      for await (const { event, id, data } of eventsOf(response)) {
        if (event === "problem") throw new Error(data.detail);
        headers["Last-Event-ID"] = id;
        onEvent(event, data);
        if (event === "end") return data;
      }
    } else if (response && response.status !== 429 && response.status < 500) {
      throw new Error((await response.json()).detail);
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const blocks = (unread + value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
      if (fields.data) yield { ...fields, data: JSON.parse(fields.data) };
    }
  }
}
