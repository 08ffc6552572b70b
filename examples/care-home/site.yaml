places:
  home.ground: { kind: floor }
  home.ground.corridor: { doors: [home.ground.room-1, home.ground.lounge] }
  home.ground.room-1: { label: Room 1 }
  home.ground.lounge: { label: Lounge }
  home.first: { kind: floor }
  home.first.office: { label: Office }
receivers:
  hall: { place: home.ground.corridor }
  room-1: { place: home.ground.room-1 }
  lounge: { place: home.ground.lounge }
devices:
  pendant-1: { address: "c4:7c:8d:6a:10:01", label: Pendant 1 }
archive: { topics: [waypost/button/#, waypost/event/#], age: 400d }
rules:
  call:
    when: { topic: waypost/button/+ }
    alert:
      - { to: staff-*, nearest: 2 }
      - { to: staff-*, area: floor, after: 60s }
      - { to: staff-*, after: 2min } # For a pager, add webhook: "https://…"
