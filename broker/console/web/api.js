// Calls the queue manager. A failure is thrown as an object with its reason, cause and remedy.

const SESSION = "ferrymq-session";

export const session = () => JSON.parse(sessionStorage.getItem(SESSION));
export const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);
export const post = (path, body) => call("POST", path, JSON.stringify(body));

export async function signIn(proof) {
  sessionStorage.setItem(SESSION, JSON.stringify(await post("session", proof)));
}

export async function signOut() {
  await call("DELETE", "session").finally(forget);
}

function forget() {
  sessionStorage.removeItem(SESSION);
  location.reload();
}

async function call(method, path, body) {
  const headers = { "content-type": "application/json", authorization: `Bearer ${session()?.token}` };
  const response = await fetch(`api/${path}`, { method, headers, body }).catch(() => {
    throw { cause: "The queue manager does not answer", remedy: "Check that it is running." };
  });
  if (response.status === 401) forget();
  const answer = await response
    .json()
    .catch(() => ({ cause: `The answer was ${response.status} ${response.statusText}` }));
  if (!response.ok) throw answer;
  return answer;
}
