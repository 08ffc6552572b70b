import type { ComponentType } from 'preact'
import { DevicesPage } from './devices-page.tsx'
import { GatewaysPage } from './gateways-page.tsx'
import { HandsetsPage } from './handsets-page.tsx'
import { HistoryPage } from './history-page.tsx'
import type { PageProps } from './page-props.ts'
import { PairingPage } from './pairing-page.tsx'
import { PlanPage } from './plan/plan-page.tsx'
import { RulesPage } from './rules-page.tsx'
import { SessionsPage } from './sessions-page.tsx'
import { SubscribePage } from './subscribe-page.tsx'

interface Page {
  path: string
  title: string
  View: ComponentType<PageProps>
  adminOnly?: true
}

/** In the order of the menu. */
export const pages: readonly [Page, ...Page[]] = [
  { path: 'plan', title: 'Plan', View: PlanPage },
  { path: 'devices', title: 'Devices', View: DevicesPage },
  { path: 'pair', title: 'Pair', View: PairingPage, adminOnly: true },
  { path: 'rules', title: 'Rules', View: RulesPage },
  { path: 'history', title: 'History', View: HistoryPage },
  { path: 'gateways', title: 'Gateways', View: GatewaysPage },
  { path: 'sessions', title: 'Sessions', View: SessionsPage, adminOnly: true },
  { path: 'subscribe', title: 'Subscribe', View: SubscribePage },
  { path: 'handsets', title: 'Handsets', View: HandsetsPage, adminOnly: true },
]
