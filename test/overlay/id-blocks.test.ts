import { expect, test } from 'vitest'
import { PacketIdBlocks } from '../../gateway/overlay/roaming/packet-id-blocks.ts'
import { QOS2_BLOCKS } from '../../gateway/sessions/delivery/packet-ids.ts'

const origins = (count) => Array.from({ length: count }, (_, index) => `gateway-${index}@${index * 7919}`)

function blocksAt(origin, tree, visits = QOS2_BLOCKS) {
  const blocks = new PacketIdBlocks(origin, new Map(tree.filter((each) => each !== origin).map((each) => [each, {}])))
  return Array.from({ length: visits }, (_, visit) => blocks.blockFor('handset', visit))
}

test.each([1, 2, 5, 12])('%i gateways share out every block, and none twice', (count) => {
  const tree = origins(count)
  const all = tree.flatMap((origin) => [...new Set(blocksAt(origin, tree))])

  expect(all.toSorted((a, b) => a - b)).toEqual(Array.from({ length: QOS2_BLOCKS }, (_, block) => block))
})

test.each([1, 12, 600])('among %i gateways, 16 visits in a row get 16 blocks', (count) => {
  const tree = origins(count)

  expect(new Set(blocksAt(tree[0], tree, 16)).size).toBe(16)
})

test('a gateway that only one side of a partition has met gives the two sides no block in common', () => {
  const [hall, lounge, newcomer] = origins(3)
  const atHall = new Set(blocksAt(hall, [hall, lounge]))

  expect(blocksAt(lounge, [hall, lounge, newcomer]).filter((block) => atHall.has(block))).toEqual([])
})
