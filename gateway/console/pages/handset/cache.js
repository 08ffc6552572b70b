// A service worker that keeps the handset page, so that it can be opened while the gateway that served it is dead.
const FILES = ['/handset', '/handset.js', '/handset.css', '/icon.svg']
const PATIENCE_MS = 2000

async function freshOrKept(path) {
  const cache = await caches.open('handset')
  const fresh = fetch(path).then(async (response) => {
    if (!response.ok) throw new Error(`${path}: status ${response.status}`)
    await cache.put(path, response.clone())
    return response
  })
  const kept = await cache.match(path)
  if (!kept) return fresh
  return Promise.race([fresh.catch(() => kept), new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, kept))])
}

self.addEventListener('install', (event) => {
  event.waitUntil(Promise.all(FILES.map(freshOrKept)).then(() => self.skipWaiting()))
})

self.addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url)
  if (origin === self.location.origin && FILES.includes(pathname)) event.respondWith(freshOrKept(pathname))
})
