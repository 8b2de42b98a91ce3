//! Knows which groups and segmented messages are whole, without reading the queue.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use ferrymq_commit_stream::{Entry, Place};
use ferrymq_proto::{
    Descriptor, Id, MessageFlags, MessageType, Timestamp,
    v1::{Assembly, Availability},
};

use super::{Selection, pages::Pages, place_set::PlaceSet};

const LAST_PLACE: Place = Place(u64::MAX);

/// Where a message or segment belongs in its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupPosition {
    pub group: Id,
    pub sequence: u32,
    pub offset: u32,
}

/// Each set of places includes the messages that are neither segments nor in a group.
pub struct GroupIndex {
    pieces: BTreeMap<(GroupPosition, Place), Piece>,
    positions: BTreeMap<Place, GroupPosition>,
    /// The pieces that end each unit. Until it has one, a unit is not worth looking through.
    endings: BTreeSet<(Unit, Place)>,
    /// The places of the units that were whole when last looked at.
    whole: BTreeMap<Unit, Vec<Place>>,
    /// Units that have changed since.
    stale: BTreeSet<Unit>,
    first_segments: PlaceSet,
    group_starts: PlaceSet,
    in_whole_message: PlaceSet,
    in_whole_group: PlaceSet,
}

/// Something that is whole only once all of its pieces are available.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Group(Id),
    Message(Id, u32),
}

#[derive(Clone, Copy)]
struct Piece {
    length: u32,
    flags: MessageFlags,
    arrived: Timestamp,
}

/// A group or segmented message that is not all on the queue.
pub struct Incomplete {
    pub group: Id,
    pub pieces: u64,
    pub oldest: Timestamp,
}

/// How much of its logical message a segment of `length` bytes stands for. A report on a segment
/// stands for all of that segment, however little of it the report holds.
pub fn span(descriptor: &Descriptor, length: usize) -> u32 {
    let reported = descriptor
        .original_length
        .filter(|_| descriptor.msg_type == MessageType::REPORT);
    reported.unwrap_or(length as u32)
}

impl GroupPosition {
    pub fn of(descriptor: &Descriptor) -> Self {
        Self {
            group: descriptor.group_id,
            sequence: descriptor.msg_seq_number,
            offset: descriptor.offset,
        }
    }
}

impl GroupIndex {
    /// Knows the queue's ungrouped messages. The others must then be inserted.
    pub fn new(pages: &Pages) -> Self {
        let all = pages.pages_from(Place::FIRST.page());
        let ungrouped: PlaceSet = all
            .map(|(number, page)| (number, page.present - page.grouped))
            .collect();
        Self {
            pieces: BTreeMap::new(),
            positions: BTreeMap::new(),
            endings: BTreeSet::new(),
            whole: BTreeMap::new(),
            stale: BTreeSet::new(),
            first_segments: ungrouped.clone(),
            group_starts: ungrouped.clone(),
            in_whole_message: ungrouped.clone(),
            in_whole_group: ungrouped,
        }
    }

    /// The entry may lack its body, which has `length` bytes.
    pub fn insert(&mut self, place: Place, entry: &Entry, length: usize) {
        if !entry.is_grouped() {
            return self.sets().into_iter().for_each(|set| set.insert(place));
        }
        let descriptor = &entry.message.descriptor;
        let position = GroupPosition::of(descriptor);
        let piece = Piece {
            length: span(descriptor, length),
            flags: descriptor.flags,
            arrived: entry.arrived,
        };
        self.pieces.insert((position, place), piece);
        self.positions.insert(place, position);
        self.endings
            .extend(piece.units_ended(position).map(|unit| (unit, place)));
        if position.offset == 0 {
            self.first_segments.insert(place);
        }
        if (position.sequence, position.offset) == (1, 0) {
            self.group_starts.insert(place);
        }
        if !piece.is_segment() {
            self.in_whole_message.insert(place);
        }
        self.touch(place);
    }

    pub fn remove(&mut self, place: Place, pages: &Pages) {
        self.touch(place);
        self.sets().into_iter().for_each(|set| set.remove(place));
        let Some(position) = self.positions.remove(&place) else {
            return;
        };
        let piece = self.pieces.remove(&(position, place));
        for unit in piece
            .into_iter()
            .flat_map(|piece| piece.units_ended(position))
        {
            self.endings.remove(&(unit, place));
        }
        // Or the units of a queue that is never searched again would pile up.
        if self.stale.len() > 2 * self.pieces.len() {
            self.refresh(pages);
        }
    }

    /// Call it when a message becomes available or stops being so.
    pub fn touch(&mut self, place: Place) {
        let Some(&position) = self.positions.get(&place) else {
            return;
        };
        self.stale.insert(Unit::Group(position.group));
        if self.pieces[&(position, place)].is_segment() {
            self.stale
                .insert(Unit::Message(position.group, position.sequence));
        }
    }

    /// Brings up to date which units are whole.
    pub fn refresh(&mut self, pages: &Pages) {
        for unit in std::mem::take(&mut self.stale) {
            let places = match unit {
                Unit::Group(group) => self.whole_group(group, pages),
                Unit::Message(group, sequence) => self.whole_message(group, sequence, pages),
            };
            let set = match unit {
                Unit::Group(_) => &mut self.in_whole_group,
                Unit::Message(..) => &mut self.in_whole_message,
            };
            self.whole
                .remove(&unit)
                .into_iter()
                .flatten()
                .for_each(|place| set.remove(place));
            if let Some(places) = places {
                places.iter().for_each(|place| set.insert(*place));
                self.whole.insert(unit, places);
            }
        }
    }

    /// The sets that a message must be in, to be the first that this selection takes.
    pub fn requirements(&self, selection: &Selection) -> impl Iterator<Item = &PlaceSet> {
        let assembles = selection.assembly != Assembly::Unspecified;
        let sets = [
            (
                selection.availability == Availability::AllMessages,
                &self.in_whole_group,
            ),
            (
                selection.availability == Availability::AllSegments || assembles,
                &self.in_whole_message,
            ),
            (selection.logical_order, &self.group_starts),
            (assembles, &self.first_segments),
        ];
        sets.into_iter()
            .filter_map(|(required, set)| required.then_some(set))
    }

    pub fn is_in_whole_message(&self, place: Place) -> bool {
        self.in_whole_message
            .in_page(place.page())
            .contains(place.slot())
    }

    /// Whether it is a segment, or in a group.
    pub fn holds(&self, place: Place) -> bool {
        self.positions.contains_key(&place)
    }

    /// The messages at a position, in the queue's order, whether or not they are available.
    pub fn at(&self, position: GroupPosition) -> impl Iterator<Item = Place> {
        self.pieces
            .range((position, Place::FIRST)..=(position, LAST_PLACE))
            .map(|((_, place), _)| *place)
    }

    /// The segments of the logical message that starts at `first`, and their total length, if the
    /// rest are all available.
    pub fn segments_from(&self, first: Place, pages: &Pages) -> Option<(Vec<Place>, u64)> {
        let mut position = *self.positions.get(&first)?;
        let (mut places, mut place) = (Vec::new(), first);
        loop {
            let piece = self.pieces[&(position, place)];
            places.push(place);
            let end = position.offset.checked_add(piece.length)?;
            if piece.ends_message() {
                return Some((places, end.into()));
            }
            position.offset = Some(end).filter(|_| piece.length > 0)?;
            place = self.available_at(position, pages)?;
        }
    }

    /// How many available messages are in incomplete groups, and the first few of those groups.
    pub fn incomplete(&self, pages: &Pages, most: usize) -> (u64, Vec<Incomplete>) {
        /// Enough to meet several groups, without one huge group making status slow.
        const LOOKED_AT: usize = 10_000;
        let ready = pages.ready_from(Place::FIRST.page());
        let by_page = ready
            .map(|(number, page)| (number, page.available - self.in_whole_group.in_page(number)));
        let by_page: Vec<_> = by_page.collect();
        let places = by_page
            .iter()
            .flat_map(|(number, slots)| slots.iter().map(|slot| number.place(slot)));
        let mut groups: Vec<Incomplete> = Vec::new();
        for position in places
            .take(LOOKED_AT)
            .filter_map(|place| self.positions.get(&place))
        {
            if groups.len() < most && groups.iter().all(|listed| listed.group != position.group) {
                let pieces = self
                    .pieces
                    .range(all_of(position.group))
                    .map(|(_, piece)| piece.arrived);
                let oldest = pieces.clone().min().unwrap_or_default();
                groups.push(Incomplete {
                    group: position.group,
                    pieces: pieces.count() as u64,
                    oldest,
                });
            }
        }
        (
            by_page.iter().map(|(_, slots)| slots.len() as u64).sum(),
            groups,
        )
    }

    fn whole_message(&self, group: Id, sequence: u32, pages: &Pages) -> Option<Vec<Place>> {
        self.has_ending(Unit::Message(group, sequence))
            .then_some(())?;
        let position = GroupPosition {
            group,
            sequence,
            offset: 0,
        };
        let mut firsts = self.at(position).filter(|place| pages.is_available(*place));
        let first = firsts.find(|place| self.pieces[&(position, *place)].is_segment())?;
        Some(self.segments_from(first, pages)?.0)
    }

    fn whole_group(&self, group: Id, pages: &Pages) -> Option<Vec<Place>> {
        self.has_ending(Unit::Group(group)).then_some(())?;
        let mut places = Vec::new();
        for sequence in 1.. {
            let first = self.available_at(
                GroupPosition {
                    group,
                    sequence,
                    offset: 0,
                },
                pages,
            )?;
            places.extend(self.segments_from(first, pages)?.0);
            let last = *places.last()?;
            if self.pieces[&(self.positions[&last], last)].ends_group() {
                break;
            }
        }
        Some(places)
    }

    fn available_at(&self, position: GroupPosition, pages: &Pages) -> Option<Place> {
        self.at(position).find(|place| pages.is_available(*place))
    }

    fn has_ending(&self, unit: Unit) -> bool {
        self.endings
            .range((unit, Place::FIRST)..=(unit, LAST_PLACE))
            .next()
            .is_some()
    }

    fn sets(&mut self) -> [&mut PlaceSet; 4] {
        [
            &mut self.first_segments,
            &mut self.group_starts,
            &mut self.in_whole_message,
            &mut self.in_whole_group,
        ]
    }
}

impl Piece {
    fn is_segment(self) -> bool {
        self.flags.intersects(MessageFlags::SEGMENT)
    }

    fn ends_message(self) -> bool {
        self.flags.ends_message()
    }

    fn ends_group(self) -> bool {
        self.flags.ends_group()
    }

    fn units_ended(self, position: GroupPosition) -> impl Iterator<Item = Unit> {
        let message = (self.is_segment() && self.ends_message())
            .then_some(Unit::Message(position.group, position.sequence));
        message
            .into_iter()
            .chain(self.ends_group().then_some(Unit::Group(position.group)))
    }
}

fn all_of(group: Id) -> RangeInclusive<(GroupPosition, Place)> {
    let at = |number| GroupPosition {
        group,
        sequence: number,
        offset: number,
    };
    (at(0), Place::FIRST)..=(at(u32::MAX), LAST_PLACE)
}
