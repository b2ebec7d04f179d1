// The REST API, called with the session's cookie.

/** The answer's JSON. A problem document is thrown as an Error with its detail and status. */
export async function api(method, path, body) {
  const file = body instanceof Blob;
  const response = await fetch(`/api/v1${path}`, {
    method,
    body: file ? body : JSON.stringify(body),
    headers: {
      "Content-Type": file ? "application/octet-stream" : "application/json",
      "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content,
    },
  });
  if (response.status === 429) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * (+response.headers.get("Retry-After") || 1)));
    return api(method, path, body);
  }
  const answer = response.headers.get("Content-Type")?.includes("json") && response.status !== 204
    ? await response.json()
    : null;
  if (response.ok) return answer;
  const detail = answer?.detail ?? `the server answered ${response.status}`;
  throw Object.assign(new Error(detail), { status: response.status });
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return api("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}
