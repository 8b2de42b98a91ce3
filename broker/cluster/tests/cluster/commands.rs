//! SUSPEND, RESUME, REFRESH and RESET.

use ferrymq_cluster::*;

use crate::world::*;

#[test]
fn suspension_reaches_those_that_use_the_member() {
    let (mut world, a, b) = World::shop();
    let suspended = |world: &mut World| {
        world.settle();
        matches!(world.look_up(b, "ORDERS"), Answer::Known(all) if all[0].owner.suspended)
    };
    world.call(a, |r, now| r.suspend(&shop(), now)).unwrap();
    world.restart(a);
    assert!(suspended(&mut world));
    world.call(a, |r, now| r.resume(&shop(), now)).unwrap();
    assert!(!suspended(&mut world));
    let error = world
        .call(a, |r, now| r.suspend(&named("OTHER"), now))
        .unwrap_err();
    assert_eq!(error.cause(), "this queue manager is not in cluster OTHER");
}

#[test]
fn a_refresh_forgets_and_learns_again() {
    for repositories in [false, true] {
        let (mut world, _, b) = World::shop();
        world.refresh(b, repositories);
        assert_eq!(world.members(b).len(), if repositories { 1 } else { 3 });
        assert_eq!(world.look_up(b, "ORDERS"), Answer::Pending);
        assert_eq!(world.find(b, "ORDERS"), ["A"]);
        let result = world.call(R1, |r, now| r.refresh(Some(&shop()), repositories, now));
        assert_eq!(result.is_err(), repositories);
        assert_eq!(world.find(b, "ORDERS"), ["A"]);
    }
}

#[test]
fn a_removed_member_stays_out_until_it_refreshes() {
    for queues in [false, true] {
        let (mut world, a, b) = World::shop();
        let qmid = format!("A_{}", world.nodes[a].identity.incarnation);
        let remove =
            |r: &mut Repository, now| r.force_remove(&shop(), Target::Qmid(&qmid), queues, now);
        assert!(
            world
                .call(b, remove)
                .unwrap_err()
                .cause()
                .contains("not a full repository")
        );
        world.call(R1, remove).unwrap();
        world.settle();
        world.advertise(a, "MORE");
        assert!(world.find(b, "ORDERS").is_empty());
        assert_eq!(world.nodes[b].repository.key_of(&named("A")), []);
        assert_eq!(
            world.nodes[R2].repository.queues().len(),
            usize::from(!queues)
        );
        assert!(
            matches!(world.contact(a), Contact::Refused(why) if why.contains("REFRESH CLUSTER(SHOP)"))
        );
        world.pass(DAY * 100);
        assert_eq!(world.members(R2), ["B", "R1", "R2"]);

        world.refresh(a, false);
        assert_eq!(world.find(b, "MORE"), ["A"]);
        assert_eq!(world.contact(a), Contact::Answered);
    }
}
