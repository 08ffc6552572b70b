// Asks one question over mDNS until two machines have answered it, and prints all that they said as JSON.
import multicastDns from 'multicast-dns'

const [address, name, type] = process.argv.slice(2)
const socket = multicastDns({ interface: address, bind: '0.0.0.0' })
const heard = new Map()
const ask = () => socket.query([{ name, type }])
const timer = setInterval(ask, 300)

socket.on('response', ({ answers, additionals }, from) => {
  if (heard.size === 2 || !answers.some((record) => record.name === name)) return
  heard.set(from.address, [...answers, ...additionals])
  if (heard.size < 2) return
  const readable = (record) => (record.type === 'TXT' ? { ...record, data: record.data.map(String) } : record)
  console.log(JSON.stringify([...heard.values()].flat().map(readable)))
  clearInterval(timer)
  socket.destroy()
})
ask()
